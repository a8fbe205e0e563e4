"""Reading single images (atlases and masks), and writing one value a voxel or
vertex.
"""

import io
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel as nib
import numpy as np
from isal import igzip, isal_zlib
from lxml import etree
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from bids_app.errors import InputError
from bids_app.io.files import reading, write_bytes
from bids_app.io.geometry import HEMISPHERES, MAX_VOXELS, Geometry, Grid, Mesh
from bids_app.io.names import parse_name, stem

IMAGE_ERRORS: tuple[Any, ...] = (
    ImageFileError,
    HeaderDataError,
    WrapStructError,
    ExpatError,
    etree.XMLSyntaxError,
    isal_zlib.error,
)
CIFTI_EXTENSIONS = (".dlabel.nii", ".dscalar.nii", ".dtseries.nii")
CIFTI_EXTENSION_CODE = 32
CIFTI_XML = b'<CIFTI Version="2"><Matrix>%b</Matrix></CIFTI>'


def open_volume(path: Path) -> tuple[Any, Grid]:
    """A volume with only its header read, and its grid."""
    with reading(path, *IMAGE_ERRORS):
        image: Any = nib.load(path)
    if not hasattr(image, "affine") or len(image.shape) < 3 or min(image.shape) < 1:
        raise InputError(f"{path} is not a volume image.")
    if np.prod(image.shape[:3], dtype=float) > MAX_VOXELS:
        raise InputError(
            f"{path} has the shape {image.shape}, over the limit of {MAX_VOXELS:,}"
            " voxels a frame."
        )
    unplaced = isinstance(image, nib.Nifti1Image) and not (
        image.header["sform_code"] or image.header["qform_code"]
    )
    if (
        unplaced
        or not np.isfinite(image.affine).all()
        or abs(np.linalg.det(image.affine)) < 1e-9
    ):
        raise InputError(
            f"{path} has no usable sform or qform, so where its voxels lie is unknown."
            " Repair its header."
        )
    return image, Grid(image.shape[:3], image.affine)


def read_volume(path: Path) -> tuple[np.ndarray, Grid]:
    """A 3D image in RAS order, so that no result depends on how its file stores it."""
    image, grid = open_volume(path)
    if np.prod(image.shape[3:]) > 1:
        raise InputError(
            f"{path} has the shape {image.shape}, but one 3D volume is needed."
        )
    with reading(path, *IMAGE_ERRORS):
        values = np.asarray(image.dataobj).reshape(grid.shape)
    orientation = nib.io_orientation(grid.affine)
    values = nib.apply_orientation(values, orientation)
    return values, Grid(
        values.shape,
        grid.affine @ nib.orientations.inv_ornt_aff(orientation, grid.shape),
    )


def open_cifti(path: Path) -> tuple[Any, Mesh, Any]:
    """The first axis, the grayordinates, and a proxy of the data, as first axis x
    grayordinates.

    It goes through the NIfTI-2 header because `nibabel.load` refuses the zero pixdim of
    the official Schaefer files.
    """
    with reading(path, *IMAGE_ERRORS), path.open("rb") as stream:
        header: Any = nib.Nifti2Header.from_fileobj(stream, check=False)
        described = [
            each.content
            for each in header.extensions
            if each.code == CIFTI_EXTENSION_CODE
        ]
        rows, mesh = _cifti_axes(described[0]) if described else (None, None)
        if rows is None or mesh is None:
            raise InputError(f"{path} is not a dense CIFTI-2 file.")
        proxy = nib.arrayproxy.ArrayProxy(path, header, mmap=False)
        return rows, mesh, proxy.reshape((len(rows), len(mesh.keys)))


def cifti_header(rows: Any, mesh: Mesh, intent: str) -> Any:
    """For float32 data, with one of nibabel's axes as `rows`."""
    assert mesh.brain_models is not None
    header = nib.Nifti2Header(endianness="<")
    header.set_data_dtype("<f4")
    header.set_data_shape((1, 1, 1, 1, len(rows), len(mesh.keys)))
    header.set_intent(intent)
    xml = CIFTI_XML % (rows.to_mapping(0).to_xml() + mesh.brain_models)
    header.extensions.append(nib.nifti1.Nifti1Extension(CIFTI_EXTENSION_CODE, xml))
    return header


def write_after_header(header: Any, arrays: Iterable[np.ndarray], stream: Any) -> None:
    header.set_slope_inter(1, 0)
    header["vox_offset"] = 0  # nibabel then puts the data right after the header
    header.write_to(stream)
    for array in arrays:
        stream.write(np.ascontiguousarray(array, dtype="<f4").tobytes())


@lru_cache(maxsize=1)
def _cifti_axes(xml: bytes) -> tuple[Any, Mesh | None]:
    parser = etree.XMLParser(resolve_entities=False, huge_tree=True)
    maps = etree.fromstring(xml.rstrip(b"\0"), parser).iterfind(
        "Matrix/MatrixIndicesMap"
    )
    by_dimension = {
        each.get("AppliesToMatrixDimension"): etree.tostring(each, with_tail=False)
        for each in maps
    }
    if by_dimension.keys() != {"0", "1"}:
        return None, None
    return _axis(by_dimension["0"], 0), _mesh(by_dimension["1"])


@lru_cache(maxsize=2)
def _mesh(xml: bytes) -> Mesh | None:
    """Parsing takes as long as reading the data, and a study's files share this
    part.
    """
    axis = _axis(xml, 1)
    return (
        Mesh.of_cifti(axis, xml)
        if isinstance(axis, nib.cifti2.BrainModelAxis)
        else None
    )


def _axis(xml: bytes, dimension: int) -> Any:
    extension = nib.cifti2.Cifti2Extension(CIFTI_EXTENSION_CODE, CIFTI_XML % xml)
    return extension.get_object().get_axis(dimension)


def read_gifti(path: Path) -> Any:
    with reading(path, *IMAGE_ERRORS):
        image: Any = nib.load(path)
    if not getattr(image, "darrays", None):
        raise InputError(f"{path} is not a GIFTI file with data.")
    return image


def write_image(path_stem: Path, values: np.ndarray, geometry: Geometry) -> list[Path]:
    """Write `<stem>.nii.gz`, `<stem>.dscalar.nii`, or a `.shape.gii` for each
    hemisphere, as `geometry` requires.
    """
    if isinstance(geometry, Grid):
        volume = nib.Nifti1Image(values, geometry.affine)
        volume.header.set_xyzt_units("mm")
        contents = {
            f"{path_stem.name}.nii.gz": igzip.compress(
                volume.to_bytes(), compresslevel=1, mtime=0
            )
        }
    elif geometry.brain_models is not None:
        rows, stream = nib.cifti2.ScalarAxis([path_stem.name]), io.BytesIO()
        write_after_header(
            cifti_header(rows, geometry, "ConnDenseScalar"), [values], stream
        )
        contents = {f"{path_stem.name}.dscalar.nii": stream.getvalue()}
    else:
        name = parse_name(path_stem.with_name(f"{path_stem.name}.gii"))
        assert name is not None
        contents = {
            f"{stem({**name.entities, 'hemi': hemi})}_{name.suffix}.shape.gii": _gifti(
                half, hemi
            )
            for hemi, half in zip(HEMISPHERES, np.split(values, 2), strict=True)
        }
    for file_name, content in contents.items():
        write_bytes(path_stem.with_name(file_name), content)
    return [path_stem.with_name(file_name) for file_name in contents]


def _gifti(values: np.ndarray, hemi: str) -> bytes:
    structure = nib.gifti.GiftiMetaData(
        AnatomicalStructurePrimary="CortexLeft" if hemi == "L" else "CortexRight"
    )
    array = nib.gifti.GiftiDataArray(
        values.astype(np.float32), intent="NIFTI_INTENT_SHAPE"
    )
    return bytes(nib.GiftiImage(meta=structure, darrays=[array]).to_bytes())
