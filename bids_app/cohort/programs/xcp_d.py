"""Series that XCP-D wrote.

Its abcd and hbcd modes leave interpolated frames in, and flag them in a table.
"""

from pathlib import Path

from bids_app.cohort.programs.about import About, of_same_scan, stated_number
from bids_app.io.files import read_json, read_sidecar, sidecar_of
from bids_app.io.names import BidsFile

SETTINGS = ("NuisanceParameters", "SoftwareFilters")


def describe(file: BidsFile) -> About:
    # The denoising is stated beside the image, and the series' sidecar may not repeat
    # it.
    of_image = [
        each.path
        for each in _own_or_parts(file, "_bold.json")
        if each.get("desc") == "denoised" and each.get("space") == file.get("space")
    ][:1]
    stated = (read_json(of_image[0]) if of_image else {}) | read_sidecar(file.path)
    return About(
        settings={key: stated.get(key) for key in SETTINGS},
        mean_fd=stated_number(stated),
        repetition_time=stated_number(stated, "RepetitionTime"),
        motion=_first(of_same_scan(file, "_motion.tsv")),
        outliers=tuple(each.path for each in _own_or_parts(file, "_outliers.tsv")),
        sidecars=(sidecar_of(file.path), *of_image),
    )


def _own_or_parts(file: BidsFile, ending: str) -> list[BidsFile]:
    """--combine-runs joins a scan's runs and directions under a name that has
    neither.
    """
    joined_over = [name for name in ("run", "dir") if not file.get(name)]
    return of_same_scan(file, ending) or of_same_scan(file, ending, *joined_over)


def _first(files: list[BidsFile]) -> Path | None:
    return files[0].path if files else None
