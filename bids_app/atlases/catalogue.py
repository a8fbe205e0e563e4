"""From a name or a path to an atlas in the data's space."""

import re
from functools import cache
from pathlib import Path

from bids_app.atlases import aal, schaefer
from bids_app.atlases.atlas import Atlas
from bids_app.atlases.custom import both_hemispheres, read_atlas
from bids_app.errors import InputError, UsageError

BUILT_IN = {name.lower(): name for name in (*aal.NAMES, *schaefer.NAMES)}


def default_atlases(space: str) -> tuple[str, ...]:
    return ("Schaefer100", "Schaefer1000") if space == "fsLR" else ("AAL90", "AAL1000")


def canonical(name_or_path: str) -> str:
    """A built-in atlas's name in its own letter case, or an absolute path (the left one of two hemispheres)."""
    if name_or_path.lower() in BUILT_IN:
        return BUILT_IN[name_or_path.lower()]
    path = Path(name_or_path).expanduser().absolute()
    if not (path.exists() or path.is_symlink()):
        raise UsageError(f"The atlas '{name_or_path}' is not a file, nor one of {', '.join(BUILT_IN.values())}.")
    return str(both_hemispheres(path)[0])


@cache
def load_atlas(name_or_path: str, space: str, atlas_dir: Path | None = None) -> Atlas:
    """A built-in or custom atlas for data in `space`."""
    name = canonical(name_or_path)
    if name in aal.NAMES:
        return aal.load_aal(name, space)
    if name in schaefer.NAMES:
        return schaefer.load_schaefer(name, space, atlas_dir)
    path = Path(name)
    named_for = re.search(r"(?<![^_])(?:space|tpl)-([A-Za-z0-9]+)", path.name)
    if named_for and _family(named_for[1]) != _family(space):
        raise InputError(f"The atlas {path} is named for {named_for[1]}, not {space}.")
    return read_atlas(path, _name_of(path), space)


def _family(space: str) -> str:
    return "fsaverage" if space.startswith("fsaverage") else space


def _name_of(path: Path) -> str:
    """The atlas entity with its scale or description, or else the file's name in letters and digits."""
    parts = re.findall(r"(?<![^_])(?:atlas|seg|scale|desc)-([^_.]+)", path.name)
    whole = re.sub(r"^[lr]h\.|hemi-[LR]_", "", path.name).partition(".")[0]
    name = re.sub(r"[^A-Za-z0-9]", "", "".join(parts) or whole)
    if not name:
        raise InputError(f"{path} gives the atlas no name. Name it like space-<S>_atlas-<A>_dseg.nii.gz.")
    return name
