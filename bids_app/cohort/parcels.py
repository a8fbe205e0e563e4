"""The parcels that a cohort's runs share, and the atlas that says where they lie."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from bids_app.atlases import schaefer
from bids_app.atlases.atlas import Atlas
from bids_app.atlases.catalogue import built_in_name, load_atlas
from bids_app.atlases.custom import read_atlas
from bids_app.atlases.schaefer_names import schaefer_names
from bids_app.atlases.stored import stored_atlas
from bids_app.cohort.series import Run
from bids_app.errors import InputError
from bids_app.io.tables import column_key
from bids_app.runtime.wording import abridged_list


def align_parcels(
    runs: Sequence[Run], root: Path, given: Sequence[str], atlas_dir: Path | None
) -> tuple[list[Run], Atlas | None]:
    """The runs with the commonest header, in the atlas's order and spelling where the
    atlas is known.
    """
    ((header, _),) = Counter(run.parcels for run in runs).most_common(1)
    if runs[0].about.label_image and all(map(str.isdigit, header)):
        header = tuple(sorted({name for run in runs for name in run.parcels}, key=int))
    aligned = [_with_columns(run, header) for run in runs]
    checksum = runs[0].signature.get("AtlasChecksum")
    for atlas in _candidates(runs, root, given, atlas_dir):
        names = _names_in(
            atlas, header, is_subset=runs[0].about.label_image is not None
        )
        if names and checksum in (None, atlas.checksum):
            present = set(names)
            ordered = tuple(name for name in atlas.names if name in present)
            renamed = (replace(run, parcels=names) for run in aligned)
            return [_with_columns(run, ordered) for run in renamed], atlas
    return aligned, None


def _names_in(
    atlas: Atlas, header: tuple[str, ...], *, is_subset: bool
) -> tuple[str, ...]:
    """The atlas's name for each column, by name or else by number.

    Empty if any has none.
    """
    by_key = {column_key(name): name for name in atlas.names}
    if all(column_key(name) in by_key for name in header):
        return tuple(by_key[column_key(name)] for name in header)
    by_label = dict(zip(map(str, atlas.indices), atlas.names, strict=True))
    by_position = {str(position): name for position, name in enumerate(atlas.names)}
    for known in (by_label, by_position):
        if set(header) == known.keys() or (is_subset and set(header) < known.keys()):
            return tuple(known[name] for name in header)
    return ()


def _candidates(
    runs: Sequence[Run], root: Path, given: Sequence[str], atlas_dir: Path | None
) -> list[Atlas]:
    """The stored atlas; else those of --atlases, the program's own and the built-in
    one.
    """
    signature = runs[0].signature
    name, space = signature["Atlas"], signature.get("Space", "MNI152NLin6Asym")
    if stored := stored_atlas(root, name, space, signature.get("AtlasChecksum")):
        return [stored]
    atlases = [load_atlas(each, space, atlas_dir) for each in given]
    # The analyses say what they do without the parcels' places.
    with suppress(InputError):
        if image := max(runs, key=lambda run: len(run.parcels)).about.label_image:
            atlases.append(read_atlas(image, name, space, _published_names(name)))
        elif built_in_name(name):
            atlases.append(load_atlas(name, space, atlas_dir))
        elif "Confounds" not in signature:
            atlases += [
                read_atlas(path, name, space) for path in _copies(root, name, space)[:1]
            ]
    return atlases


def _copies(root: Path, name: str, space: str) -> list[Path]:
    """XCP-D's copies of the atlases that it used, in any of the places it has put
    them.
    """
    folders = ("", "atlases/*/", "sourcedata/atlases/*/")
    found = (
        path
        for each in folders
        for path in root.glob(f"{each}*atlas-{name}_*dseg.*nii*")
    )
    return sorted(path for path in found if f"-{space}_" in path.name)


def _published_names(atlas: str) -> dict[int, str] | None:
    size = re.search(r"(?:Schaefer2018)(?:7Networks)?(\d+)Parcels", atlas)
    is_known = size and "17Networks" not in atlas and int(size[1]) in schaefer.SIZES
    return schaefer_names(int(size[1])) if size and is_known else None


def _with_columns(run: Run, parcels: tuple[str, ...]) -> Run:
    if run.parcels == parcels:
        return run
    column_of = {column_key(name): column for column, name in enumerate(run.parcels)}
    differing = column_of.keys() ^ set(map(column_key, parcels))
    if differing and not run.about.label_image:
        raise InputError(
            f"{run.file.path} does not have the same parcels as the other files (they"
            f" differ in {abridged_list(differing, 5)}), so it is of another atlas or"
            " version. Make it again, or leave it out with --participant-label."
        )
    columns = np.array([column_of.get(column_key(name), -1) for name in parcels])
    series, amplitudes = (
        np.where(columns < 0, np.nan, each.take(columns, axis=-1))
        for each in (run.series, run.amplitudes)
    )
    return replace(run, parcels=parcels, series=series, amplitudes=amplitudes)
