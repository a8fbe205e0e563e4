"""The two levels, wired together from the other packages."""
