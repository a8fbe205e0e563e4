"""The group level: a folder for each analysis, behind one protocol."""
