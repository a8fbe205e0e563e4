"""The copy of each atlas in the output folder, for viewers, the reports and the group
level.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np

from bids_app.atlases.atlas import Atlas
from bids_app.atlases.custom import read_atlas
from bids_app.io.files import read_sidecar, sidecar_of
from bids_app.io.images import write_image
from bids_app.io.outputs import write_table


def store_atlas(output_dir: Path, atlas: Atlas) -> None:
    table = _table_path(output_dir, atlas.name, atlas.space)
    if table.exists() and read_sidecar(table).get("AtlasChecksum") == atlas.checksum:
        return
    # A kill in between must not leave a new image under the old checksum.
    sidecar_of(table).unlink(missing_ok=True)
    kind = "int16" if abs(atlas.indices).max() < 2**15 else "int32"
    numbered = np.insert(atlas.indices, 0, 0).astype(kind)[atlas.labels]
    images = write_image(table.with_suffix(""), numbered, atlas.geometry)
    sidecar = {
        "Description": "The atlas as used.",
        "AtlasChecksum": atlas.checksum,
        "Image": images[0].name,
        **({"MapsChecksum": atlas.maps_checksum} if atlas.maps_checksum else {}),
    }
    write_table(table, {"index": atlas.indices, "name": atlas.names}, sidecar)


def stored_atlas(
    output_dir: Path, name: str, space: str, checksum: str | None
) -> Atlas | None:
    """The stored atlas, if it is the one with this checksum."""
    table = _table_path(output_dir, name, space)
    sidecar = read_sidecar(table)
    if checksum is None or sidecar.get("AtlasChecksum") != checksum:
        return None
    atlas = read_atlas(table.with_name(Path(sidecar["Image"]).name), name, space)
    return replace(atlas, maps_checksum=sidecar.get("MapsChecksum", ""))


def _table_path(output_dir: Path, name: str, space: str) -> Path:
    return (
        output_dir
        / "atlases"
        / f"atlas-{name}"
        / f"space-{space}_atlas-{name}_dseg.tsv"
    )
