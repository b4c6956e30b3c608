"""The package's version, where every layer can read it."""

VERSION = "0.2.0"


def software(*peers: str) -> dict[str, str]:
    """The versions that a folder of results records."""
    import platform
    from importlib import metadata

    libraries = {name: metadata.version(name) for name in ("numpy", "scipy", "numba", *peers)}
    return {"bdi-pomdp": VERSION, "python": platform.python_version(), **libraries}
