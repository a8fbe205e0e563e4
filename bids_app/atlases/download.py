"""Filling an atlas folder with the Schaefer atlases."""

import tempfile
import urllib.request
from collections.abc import Sequence
from http.client import HTTPException
from pathlib import Path

from bids_app.atlases import schaefer
from bids_app.errors import InputError, UsageError
from bids_app.io.files import write_bytes
from bids_app.runtime.progress import track

TIMEOUT_SECONDS = 60
MAX_FILE_BYTES = 2**26
# Of the parcels and not the files, so that another compression does not matter.
CHECKSUMS = {
    ("MNI152NLin2009cAsym", 100): "22b5bc96a77bff33",
    ("MNI152NLin2009cAsym", 200): "54415380e4535eec",
    ("MNI152NLin2009cAsym", 400): "9551c71f36d0d3c6",
    ("MNI152NLin6Asym", 100): "83ff8e48f37f9d11",
    ("MNI152NLin6Asym", 200): "063a6c1f58879f63",
    ("MNI152NLin6Asym", 400): "b813adf17bb4fcfa",
    ("MNI152NLin6Asym", 1000): "d6d94c885fff9c3c",
    ("fsaverage5", 100): "34714b27e6352813",
    ("fsaverage5", 200): "e3b6d45ae38ed784",
    ("fsaverage5", 400): "d0d9469d24f96863",
    ("fsaverage5", 1000): "0de6f15e75f7741d",
}


def fetch_atlases(
    folder: Path,
    names: Sequence[str] | None,
    spaces: Sequence[str] | None,
    source: str | None,
) -> tuple[int, list[str]]:
    """Fetch those not yet there.

    Returns how many are ready, and a message for each that is not.
    """
    wanted = [
        (name, space)
        for name in _chosen(names, schaefer.NAMES)
        for space in _chosen(spaces, schaefer.SPACES)
    ]
    failures = []
    for name, space in track(wanted, "Atlases"):
        try:
            schaefer.load_schaefer(name, space, folder, use_templateflow=False)
        except InputError:
            try:
                _fetch(folder, name, space, source)
            except InputError as error:
                failures.append(f"{name} for {space}: {error}")
    return len(wanted) - len(failures), failures


def _chosen(given: Sequence[str] | None, known: Sequence[str]) -> list[str]:
    by_key = {name.lower(): name for name in known}
    if unknown := [name for name in given or () if name.lower() not in by_key]:
        raise UsageError(f"'{unknown[0]}' is not one of {', '.join(known)}.")
    return [by_key[name.lower()] for name in given or known]


def _fetch(folder: Path, name: str, space: str, source: str | None) -> None:
    """Files are kept only once they load as the atlas, so an error page or a cut-off
    download is never stored.
    """
    size = int(name.removeprefix("Schaefer"))
    contents = {
        place: _read(place, address, source)
        for place, address in schaefer.official_files(size, space).items()
    }
    with tempfile.TemporaryDirectory() as trial:
        for place, content in contents.items():
            write_bytes(Path(trial) / place, content)
        atlas = schaefer.load_schaefer(name, space, Path(trial), use_templateflow=False)
    if len(atlas) != size:
        raise InputError(f"the files fetched hold {len(atlas)} parcels.")
    if not atlas.checksum.startswith(CHECKSUMS.get((space, size), "")):
        raise InputError(
            "the files fetched are not the published atlas: its checksum differs."
        )
    for place, content in contents.items():
        write_bytes(folder / place, content)


def _read(place: str, address: str, source: str | None) -> bytes:
    if source and "://" not in source:
        if (path := schaefer.find_file(Path(source), place)) is None:
            raise InputError(f"{source} has no {Path(place).name}.")
        return path.read_bytes()
    address = f"{source.rstrip('/')}/{place}" if source else address
    try:
        with urllib.request.urlopen(address, timeout=TIMEOUT_SECONDS) as response:
            return bytes(response.read(MAX_FILE_BYTES))
    except (OSError, HTTPException, ValueError) as error:
        raise InputError(
            f"{address} could not be downloaded ({error}). Check the network, or give"
            " --source."
        ) from None
