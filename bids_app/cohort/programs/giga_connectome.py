"""Series that giga_connectome wrote. All of a run's atlases share one sidecar.

Columns are numbered from 0, over the labels that the person's copy of the atlas has.
"""

from bids_app.cohort.programs.about import About, of_same_scan, stated_number
from bids_app.io.files import read_json, sidecar_of
from bids_app.io.names import BidsFile
from bids_app.io.outputs import generator_of

SPACE = "MNI152NLin2009cAsym"  # the only one that it reads


def describe(file: BidsFile) -> About | None:
    person = f"sub-{file.get('sub')}"
    root = next(
        (each.parent for each in file.path.parents if each.name == person),
        file.path.parent,
    )
    shared = [
        each.path
        for each in of_same_scan(file, "_timeseries.json")
        if each.get("desc") == file.get("desc")
        and not (each.get("atlas") or each.get("seg"))
    ]
    own = sidecar_of(file.path)
    if generator_of(root) != "giga_connectome" and (own.exists() or not shared):
        return None
    sidecars = tuple(filter(lambda path: path.exists(), [own, *shared]))
    images = root.glob(f"atlases/{person}/func/*_seg-{file.get('seg')}_dseg.nii.gz")
    stated = read_json(sidecars[0]) if sidecars else {}
    frequency = stated_number(stated, "SamplingFrequency")
    return About(
        mean_fd=stated_number(stated),
        repetition_time=1 / frequency if frequency else None,
        sidecars=sidecars,
        space=SPACE,
        label_image=next(images, None),
    )
