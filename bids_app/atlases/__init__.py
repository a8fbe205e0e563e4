"""Named and custom parcellations, on any grid or mesh. `catalogue.load_atlas` is the way in."""
