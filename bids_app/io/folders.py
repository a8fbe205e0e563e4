"""Checking the folders of a call, so that nothing is ever written to the input."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bids_app.errors import UsageError
from bids_app.io.fmriprep import fmriprep_root
from bids_app.io.outputs import generator_of


def input_root(
    bids_dir: Path,
    output_dir: Path,
    work_dir: Path | None = None,
    *,
    own_outputs: bool = False,
) -> Path:
    """The folder to read, once the output and work folders are known to lie outside it.

    With `own_outputs`, the input may be an output folder that the call adds to.
    """
    if not bids_dir.is_dir():
        raise UsageError(
            f"BIDS_DIR {bids_dir} is not a folder. In a container, check that it is"
            " mounted."
        )
    root = fmriprep_root(bids_dir)
    may_write_inside = own_outputs and generator_of(root) == "fcbiotype"
    for name, folder in [("OUTPUT_DIR", output_dir), ("The work folder", work_dir)]:
        if folder and folder.exists() and not folder.is_dir():
            raise UsageError(f"{name} {folder} is a file, not a folder.")
        if (
            folder
            and _is_inside(folder.resolve(), root.resolve())
            and not may_write_inside
        ):
            raise UsageError(
                f"{name} {folder} is inside the input {root}, which is never written"
                " to. Give another folder."
            )
    return root


def _is_inside(folder: Path, root: Path) -> bool:
    return folder.is_relative_to(root) and root / "derivatives" not in folder.parents


@contextmanager
def work_folder(work_dir: Path | None) -> Iterator[Path]:
    """A new folder for this call alone, so that jobs can share one `-w`.

    It is kept only under `-w`.
    """
    try:
        if work_dir:
            work_dir.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="fcbiotype-", dir=work_dir))
    except OSError as error:
        where = work_dir or "the temporary folder"
        raise UsageError(
            f"No work folder can be made in {where}: {error.strerror}. Give a writable"
            " one with -w."
        ) from None
    try:
        yield folder
    finally:
        if work_dir is None:
            shutil.rmtree(folder, ignore_errors=True)
