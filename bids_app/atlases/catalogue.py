"""The table of built-in atlases, and the way from a name or a path to an atlas in the
data's space.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bids_app.atlases import aal, schaefer
from bids_app.atlases.atlas import Atlas
from bids_app.atlases.custom import both_hemispheres, read_atlas, table_beside
from bids_app.errors import InputError, UsageError


@dataclass(frozen=True)
class BuiltIn:
    # Takes its name, the data's space and the atlas folder.
    load: Callable[[str, str, Path | None], Atlas]
    credit: str  # in the methods text, after its name
    reference: str


_CUT = "the 78 cortical AAL regions cut into 1000 parcels of similar size"
ATLASES = {
    "AAL90": BuiltIn(aal.load_aal, aal.CREDIT, aal.REFERENCE),
    "AAL116": BuiltIn(aal.load_aal, aal.CREDIT, aal.REFERENCE),
    "AAL1000": BuiltIn(aal.load_aal, f"{_CUT}; {aal.CREDIT}", aal.REFERENCE),
    **dict.fromkeys(
        schaefer.NAMES,
        BuiltIn(schaefer.load_schaefer, schaefer.CREDIT, schaefer.REFERENCE),
    ),
}


def built_in_name(name: str) -> str | None:
    """A built-in atlas's name in its own letter case."""
    return next((known for known in ATLASES if known.lower() == name.lower()), None)


def default_atlases(space: str) -> tuple[str, ...]:
    return ("Schaefer100", "Schaefer1000") if space == "fsLR" else ("AAL90", "AAL1000")


def canonical(name_or_path: str) -> str:
    """A built-in atlas's name in its own letter case, or an absolute path (the left one
    of two hemispheres).
    """
    if name := built_in_name(name_or_path):
        return name
    path = Path(name_or_path).expanduser().absolute()
    if not (path.exists() or path.is_symlink()):
        raise UsageError(
            f"The atlas '{name_or_path}' is not a file, nor one of"
            f" {', '.join(ATLASES)}."
        )
    return str(both_hemispheres(path)[0])


def load_atlas(
    name_or_path: str | Path, space: str, atlas_dir: str | Path | None = None
) -> Atlas:
    """Load a built-in or custom atlas.

    Parameters
    ----------
    name_or_path : str or Path
        A key of `ATLASES`, such as "AAL90", or an atlas's file.
    space : str
        The data's space, such as "MNI152NLin2009cAsym", "fsaverage5" or "fsLR".
    atlas_dir : str or Path, optional
        Where `fcbiotype-atlases` put the Schaefer atlases.

    Returns
    -------
    Atlas
        With each parcel's name in `names`, its centre in mm in `centroids`, and its
        neighbours in `adjacency`.

    Examples
    --------
    >>> len(load_atlas("AAL90", "MNI152NLin6Asym"))
    90
    """
    name = canonical(str(name_or_path))
    files = (
        []
        if name in ATLASES
        else [*both_hemispheres(Path(name)), table_beside(Path(name))]
    )
    versions = tuple(
        file.stat().st_ctime_ns for file in files if file and file.exists()
    )
    return _load(name, space, Path(atlas_dir) if atlas_dir else None, versions)


@cache
def _load(
    name: str, space: str, atlas_dir: Path | None, _versions: tuple[int, ...]
) -> Atlas:
    if name in ATLASES:
        return ATLASES[name].load(name, space, atlas_dir)
    path = Path(name)
    named_for = re.search(r"(?<![^_])(?:space|tpl)-([A-Za-z0-9]+)", path.name)
    if named_for and _family(named_for[1]) != _family(space):
        raise InputError(f"The atlas {path} is named for {named_for[1]}, not {space}.")
    return read_atlas(path, _name_of(path), space)


def _family(space: str) -> str:
    return "fsaverage" if space.startswith("fsaverage") else space


def _name_of(path: Path) -> str:
    """The atlas entity with its scale or description, or else the file's name in
    letters and digits.
    """
    parts = re.findall(r"(?<![^_])(?:atlas|seg|scale|desc)-([^_.]+)", path.name)
    whole = re.sub(r"^[lr]h\.|hemi-[LR]_", "", path.name).partition(".")[0]
    name = re.sub(r"[^A-Za-z0-9]", "", "".join(parts) or whole)
    if not name:
        raise InputError(
            f"{path} gives the atlas no name. Name it like"
            " space-<S>_atlas-<A>_dseg.nii.gz."
        )
    return name
