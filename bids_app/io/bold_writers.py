"""Writing a run in its source's format, a frame or a block at a time."""

from collections.abc import Iterable
from pathlib import Path

import nibabel as nib
import numpy as np
import pybase64
from isal import igzip, isal_zlib

from bids_app.io.geometry import Mesh
from bids_app.io.images import cifti_header, open_volume, write_after_header

GIFTI_START = """<?xml version="1.0" encoding="UTF-8"?>
<GIFTI Version="1.0" NumberOfDataArrays="{frames}"><MetaData><MD>
<Name>AnatomicalStructurePrimary</Name><Value>{structure}</Value>
</MD></MetaData><LabelTable/>
"""
GIFTI_FRAME = """<DataArray Intent="NIFTI_INTENT_TIME_SERIES"
 DataType="NIFTI_TYPE_FLOAT32" ArrayIndexingOrder="RowMajorOrder" Dimensionality="1"
 Dim0="{vertices}" Encoding="GZipBase64Binary" Endian="LittleEndian"
 ExternalFileName="" ExternalFileOffset="0"><Data>{data}</Data></DataArray>
"""


def write_nifti(
    path: Path, like: Path, frames: Iterable[np.ndarray], count: int, seconds: float
) -> None:
    """Each of `frames` has every voxel of the image `like`, in Fortran order."""
    source, grid = open_volume(like)
    header = source.header.as_byteswapped("<")
    header.set_data_dtype("<f4")
    header.set_data_shape((*grid.shape, count))
    header.set_zooms((*header.get_zooms()[:3], seconds))
    header.set_xyzt_units("mm", "sec")
    header["cal_min"] = header["cal_max"] = 0
    is_packed = path.suffix == ".gz"
    with (
        path.open("wb") as file,
        igzip.IGzipFile("", "wb", 1, file, mtime=0) if is_packed else file as stream,
    ):
        write_after_header(header, frames, stream)


def write_cifti(
    path: Path, mesh: Mesh, blocks: Iterable[np.ndarray], count: int, seconds: float
) -> None:
    """`blocks` are frames x grayordinates, for consecutive grayordinates."""
    header = cifti_header(
        nib.cifti2.SeriesAxis(0, seconds, count), mesh, "ConnDenseSeries"
    )
    with path.open("wb") as stream:
        write_after_header(header, (block.T for block in blocks), stream)


def write_gifti(
    path: Path, hemisphere: str, frames: Iterable[np.ndarray], count: int
) -> None:
    structure = "CortexLeft" if hemisphere == "L" else "CortexRight"
    with path.open("w") as stream:
        stream.write(GIFTI_START.format(frames=count, structure=structure))
        for frame in frames:
            packed = isal_zlib.compress(frame.astype("<f4").tobytes(), 1)
            data = pybase64.b64encode_as_string(packed)
            stream.write(GIFTI_FRAME.format(vertices=len(frame), data=data))
        stream.write("</GIFTI>\n")
