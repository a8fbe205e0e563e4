import shutil

import nibabel as nib
import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from bids_app.cli.main import main
from bids_app.reports.slices import mni_template
from bids_app.simulation.fmriprep import SPACE, write_simulated_fmriprep
from tests.builders import one, read, save_volume, write

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="session")
def browser():
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (path := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    """A tab that must end with no error, dialog or request beyond the pages."""
    context = browser.new_context(permissions=["clipboard-read", "clipboard-write"])
    tab, faults = context.new_page(), []
    for event in ("console", "pageerror", "dialog", "requestfailed"):
        tab.on(event, lambda fault: faults.append(fault))
    tab.on(
        "request",
        lambda request: request.url.endswith(".html") or faults.append(request),
    )
    yield tab
    context.close()
    assert not faults


def run(*arguments):
    assert main(list(map(str, arguments))) == 0


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """The first three controls have a second run, only a run that is excluded, and
    missing parcels. The first patient has a T1w image.
    """
    folder = tmp_path_factory.mktemp("pages")
    source, out = folder / "in", folder / "out"
    cohort = write_simulated_fmriprep(
        source, n_patients=12, n_controls=13, n_frames=130, voxel_mm=6
    )
    controls = [name for name in cohort.series if name not in cohort.lesions]
    for path in (source / controls[0]).glob("func/*"):
        shutil.copy(path, str(path).replace("task-rest", "task-rest_run-2"))
        path.rename(str(path).replace("task-rest", "task-rest_run-1"))
    confounds = one(source / controls[1], "*confounds_timeseries.tsv")
    write(read(confounds).assign(framewise_displacement=2.0), confounds)
    brain = nib.load(path := one(source / controls[2], "*brain_mask.nii.gz"))
    inside = np.asarray(brain.dataobj).copy()
    inside[..., -8:] = 0
    save_volume(path, inside, brain.affine)
    patient, (values, grid) = next(iter(cohort.lesions)), mni_template()
    name = f"{patient}_space-{SPACE}_desc-preproc_T1w.nii.gz"
    save_volume(source / patient / "anat" / name, values, grid.affine)
    table = cohort.participants.replace({"site": {"north": MARKUP}})
    write(table, source / "participants.tsv")
    run(source, out, "participant", "--nprocs", 1)
    quick = ["--models", "cgl-plus", "tangent", "--permutations", 39, "--folds", 3]
    run(source, out, "group", *quick, "--covariates", "age")
    labelled = ["--analyses", "classification", "--analysis-label", "adjusted"]
    run(source, out, "group", *quick, *labelled, "--adjust", "age")
    return out, patient, controls
