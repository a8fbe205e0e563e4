"""Files, names, tables, images, meshes and transforms."""
