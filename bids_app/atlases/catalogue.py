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
from bids_app.atlases.custom import both_hemispheres, read_atlas
from bids_app.atlases.name_tables import table_beside
from bids_app.atlases.templateflow import find_atlas
from bids_app.errors import InputError, UsageError
from bids_app.io.names import template_of


@dataclass(frozen=True)
class BuiltIn:
    # Takes its name, the data's space and the atlas folder.
    load: Callable[[str, str, Path | None], Atlas]
    credit: str  # in the methods text, after its name
    reference: str


# How authors name a template outside BIDS.
TEMPLATE_WORDS = {
    "NLin6Asym": "MNI152NLin6Asym",
    "FSLMNI152": "MNI152NLin6Asym",
    "2009cAsym": "MNI152NLin2009cAsym",
}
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


def canonical(name_or_path: str, space: str, atlas_dir: Path | None) -> str:
    """A built-in atlas's name in its own letter case, or an absolute path (the left one
    of two hemispheres).
    """
    if name := built_in_name(name_or_path):
        return name
    path = Path(name_or_path).expanduser().absolute()
    if not (path.exists() or path.is_symlink()):
        if (found := find_atlas(name_or_path, space, atlas_dir)) is None:
            raise UsageError(
                f"The atlas '{name_or_path}' is not a file, nor one of"
                f" {', '.join(ATLASES)}, nor in a TemplateFlow folder for {space}."
            )
        path = found.absolute()
    return str(both_hemispheres(path)[0])


def load_atlas(
    name_or_path: str | Path, space: str, atlas_dir: str | Path | None = None
) -> Atlas:
    """Load a built-in or custom atlas.

    Parameters
    ----------
    name_or_path : str or Path
        A key of `ATLASES`, such as "AAL90", an atlas's file, or a name in TemplateFlow,
        such as "DiFuMo:64dimensions".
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
    folder = Path(atlas_dir) if atlas_dir else None
    name = canonical(str(name_or_path), space, folder)
    files = (
        []
        if name in ATLASES
        else [*both_hemispheres(Path(name)), table_beside(Path(name))]
    )
    versions = tuple(
        file.stat().st_ctime_ns for file in files if file and file.exists()
    )
    return _load(name, space, folder, versions)


@cache
def _load(
    name: str, space: str, atlas_dir: Path | None, _versions: tuple[int, ...]
) -> Atlas:
    if name in ATLASES:
        return ATLASES[name].load(name, space, atlas_dir)
    path = Path(name)
    refuse_other_template(path, space)
    return read_atlas(path, _name_of(path), space)


def refuse_other_template(path: Path, space: str) -> None:
    """Cohorts are compared where both the atlas's name and `space` have one."""
    entities = dict(
        re.findall(r"(?<![^_])(space|tpl|cohort)-([A-Za-z0-9+]+)", path.name)
    )
    named = entities.get("space") or entities.get("tpl")
    named = named or next(
        (each for word, each in TEMPLATE_WORDS.items() if word in path.name), None
    )
    if not named:
        return
    own = template_of({**entities, "space": named})
    (template, _, cohort), (wanted, _, wanted_cohort) = (
        each.partition("+") for each in (own, space)
    )
    if _family(template) != _family(wanted):
        raise InputError(
            f"The atlas {path} is named for {named}, not {space}. Use its version for"
            f" {space}, or choose the data with --space {template}."
        )
    if cohort and wanted_cohort and cohort != wanted_cohort:
        raise InputError(
            f"The atlas {path} is for cohort {cohort} of {template}, but the data are"
            f" in cohort {wanted_cohort}. Give that cohort's atlas, or choose the data"
            f" with --space {template}:cohort-{cohort}."
        )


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
