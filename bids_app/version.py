"""The release number, apart from the package so that any layer can import it."""

__version__ = "0.2.0"
