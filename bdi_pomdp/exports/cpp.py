"""A policy as one C++17 header."""

import hashlib
import math
import re
import textwrap

import numpy as np

from bdi_pomdp.exports.adapters import lookup_for
from bdi_pomdp.exports.heading import printable
from bdi_pomdp.exports.labels import utf8
from bdi_pomdp.exports.lookup import Array
from bdi_pomdp.exports.names import identifiers, reserved
from bdi_pomdp.exports.source_code import render
from bdi_pomdp.exports.target import Target
from bdi_pomdp.policies.base import Policy

_TYPES = {"i": "int", "u": "std::uint64_t", "f": "double"}
_WIDTH = 96
# The template cannot know its own digest, which goes in afterwards. No text of a user's has a NUL.
_DIGEST = "\0"


def as_cpp(policy: Policy, target: Target) -> str:
    """The header, in a namespace that is named after the file."""
    lookup = lookup_for(policy, target)
    words = reserved("cpp_keywords", "cpp_macros")
    names = [field.name for field in lookup.fields]
    members = identifiers(names, words | {"Features"}, "a field in C++")
    (namespace,) = identifiers(
        [target.stem], words | reserved("cpp_globals"), "a namespace"
    ).values()
    ports = identifiers(names, reserved("behaviortree_ports"), "a port") if target.adapter else {}
    source = render(
        "cpp.hpp.j2",
        lookup,
        target,
        {"comment": _comment, "literal": _literal, "array": _array},
        namespace=namespace,
        members=members,
        ports=ports,
        digest=_DIGEST,
    )
    return source.replace(_DIGEST, hashlib.sha256(source.encode()).hexdigest()[:8])


def _comment(text: str) -> str:
    """A comment that ends with its line: a last backslash, or its trigraph, would join the next."""
    return re.sub(r"(\\|\?\?/)\Z", r"\1 .", f"// {printable(text)}".rstrip())


def _literal(value: str | float) -> str:
    if isinstance(value, str):
        # Three octal digits end an escape, whatever follows. Two question marks begin a trigraph.
        escaped = re.sub(rb'[^ -~]|["\\?]', lambda byte: b"\\%03o" % byte[0][0], utf8(value))
        return f'"{escaped.decode()}"'
    return repr(value) if math.isfinite(value) else "-infinity" if value < 0 else "infinity"


def _array(array: Array, name: str) -> str:
    """The declaration of a constant array."""
    if isinstance(array, list):
        kind, items = "Text", [f"{{{_literal(text)}, {len(utf8(text))}}}" for text in array]
    else:
        spell = "0x{:x}".format if array.dtype == np.uint64 else _literal
        kind, items = _TYPES[array.dtype.kind], list(map(spell, array.tolist()))
    opening = f"inline constexpr std::array<{kind}, {len(items)}> {name}"
    if len(line := opening + "{{" + ", ".join(items) + "}};") <= _WIDTH:
        return line if items else opening + "{};"
    step = max(1, _WIDTH // (max(map(len, items)) + 2))
    rows = "\n".join(", ".join(items[at : at + step]) + "," for at in range(0, len(items), step))
    return opening + "{{\n" + textwrap.indent(rows, "  ") + "\n}};"
