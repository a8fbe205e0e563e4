"""Named and custom parcellations, on any grid or mesh."""
