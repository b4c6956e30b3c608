"""Make legal and distinct identifiers of users' names."""

import re
import tomllib
import unicodedata
import warnings
from collections.abc import Container, Sequence
from functools import cache
from importlib.resources import files
from itertools import count

from bdi_pomdp.common.errors import Note

_LONGEST = 100


@cache
def reserved(*groups: str) -> frozenset[str]:
    """The words of some groups in `reserved.toml`."""
    listed = tomllib.loads((files(__package__) / "reserved.toml").read_text(encoding="utf-8"))
    return frozenset(word for group in groups for word in listed[group].split())


def identifiers(names: Sequence[str], taken: Container[str], role: str) -> dict[str, str]:
    """An identifier for each name. One that is legal stays as it is, and the rest get a note."""
    kept = {name for name in names if name == _legal(name) and name not in taken}
    found, used = {}, set(kept)
    for name in names:
        if name in kept:
            found[name] = name
            continue
        stem = _legal(name).rstrip("_")
        choices = (stem + {0: "", 1: "_"}.get(n, f"_{n}") for n in count())
        found[name] = next(each for each in choices if each not in used and each not in taken)
        used.add(found[name])
        warnings.warn(
            f"{name!r:.60} cannot be the name of {role}, so that is {found[name]}", Note, 2
        )
    return found


def _legal(name: str) -> str:
    """ASCII letters, digits and single underscores, with a letter first."""
    plain = "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    spelt = "".join(f"_u{ord(c):04x}_" if c.isalnum() and not c.isascii() else c for c in plain)
    words = re.sub(r"[^A-Za-z0-9]+", "_", spelt).lstrip("_")[:_LONGEST]
    return words if words[:1].isalpha() else f"x_{words}"
