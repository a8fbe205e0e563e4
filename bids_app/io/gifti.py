"""GIFTI time series, one frame at a time.

nibabel holds all frames at once: gigabytes for a long fsaverage run.
"""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pybase64
from isal import isal_zlib
from lxml import etree
from nibabel.nifti1 import data_type_codes

from bids_app.errors import InputError
from bids_app.io.files import reading
from bids_app.io.images import read_gifti

CHUNK_VALUES = 2**17
GIFTI_ERRORS: tuple[Any, ...] = (etree.XMLSyntaxError, KeyError, isal_zlib.error)


def gifti_shape(path: Path) -> tuple[int, int]:
    """Frames and vertices, from the start of the file."""
    with reading(path, *GIFTI_ERRORS):
        for array in _data_arrays(path):
            arrays = int(array.getparent().attrib["NumberOfDataArrays"])
            return arrays * int(array.get("Dim1", 1)), int(array.attrib["Dim0"])
    raise InputError(f"{path} is not a GIFTI file with data.")


def gifti_frames(path: Path) -> Iterator[np.ndarray]:
    """Yield frames x vertices arrays."""
    frames, vertices = gifti_shape(path)
    with reading(path, *GIFTI_ERRORS):
        arrays, at_once = _decoded(path), max(1, CHUNK_VALUES // max(vertices, 1))
        while batch := list(itertools.islice(arrays, at_once)):
            frames -= sum(map(len, batch))
            if frames < 0 or any(each.shape[1] != vertices for each in batch):
                frames = -1
                break
            yield np.concatenate(batch)
        if frames:
            raise ValueError("its arrays are not the ones that its header promises")


def _decoded(path: Path) -> Iterator[np.ndarray]:
    for number, array in enumerate(_data_arrays(path)):
        if array.get("Encoding") != "GZipBase64Binary" or array.get("Dim1", "1") != "1":
            # Not as fMRIPrep writes them: leave the rarer layouts to nibabel.
            yield from (
                np.atleast_2d(each.data.T) for each in read_gifti(path).darrays[number:]
            )
            return
        named: Any = data_type_codes.dtype[array.attrib["DataType"]]
        kind = named.newbyteorder(">" if "Big" in array.get("Endian", "") else "<")
        packed = pybase64.b64decode(array.findtext("Data") or "")
        size = int(array.attrib["Dim0"]) * kind.itemsize
        yield np.frombuffer(
            isal_zlib.decompress(packed, bufsize=min(size, 2**24) + 1), kind
        )[None]


def _data_arrays(path: Path) -> Iterator[etree._Element]:
    with path.open("rb") as stream:
        for _, array in etree.iterparse(
            stream, tag="DataArray", huge_tree=True, resolve_entities=False
        ):
            yield array
            array.clear()
