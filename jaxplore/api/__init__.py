"""The Python interface: running a search, loading a saved one, and reading its results."""
