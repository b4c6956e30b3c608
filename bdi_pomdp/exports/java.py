"""A policy as one Java class."""

import base64
import math
import re
import struct
import warnings
import zlib

from bdi_pomdp.common.errors import Give, InputError, Note
from bdi_pomdp.exports.adapters import lookup_for
from bdi_pomdp.exports.heading import printable
from bdi_pomdp.exports.lookup import Array
from bdi_pomdp.exports.names import identifiers, reserved
from bdi_pomdp.exports.source_code import render
from bdi_pomdp.exports.target import Target
from bdi_pomdp.policies.base import Policy

# Jason knows an internal action by the dot in its name, so that class must have a package.
_JASON_PACKAGE = "policy"
_TYPES = {"i": "int", "u": "long", "f": "double"}
# Each item of a literal array is code in one method, which holds 64 kB. Longer arrays are packed.
_MAX_ITEMS, _MAX_CHARACTERS = 16, 1000
# A string constant holds 65,535 bytes.
_LINE, _LINES = 88, 700


def as_java(policy: Policy, target: Target) -> str:
    """The class, which is named after the file. It is ASCII, and so needs no -encoding."""
    package, name = _package(target), _class_name(target)
    lookup = lookup_for(policy, target)
    names = [field.name for field in lookup.fields]
    if target.adapter:
        lookup.arrays["feature_names"] = names
    return render(
        "java.java.j2",
        lookup,
        target,
        {"comment": _comment, "literal": _literal, "array": _array},
        name=name,
        public=name == target.stem,
        package=package,
        members=identifiers(names, reserved("java_keywords") | {"Double"}, "a field in Java"),
    )


def check_target(target: Target) -> None:
    """Refuse a file's name or folder that no class can have."""
    _package(target)
    if (stem := target.stem) in reserved("java_lang"):
        raise InputError(f"{target.path} would hide Java's own class {stem}; name another file")


def _class_name(target: Target) -> str:
    stem = target.stem
    taken = reserved("java_keywords", "java_types", *["jason_types"] * bool(target.adapter))
    (name,) = identifiers([stem], taken, "a Java class").values()
    if name != stem and target.adapter:
        raise InputError(f"Jason needs a public class; name the file {name}.java")
    if name != stem:
        warnings.warn(f"the class is not public, since its file is not {name}.java", Note, 2)
    return name


def _package(target: Target) -> str:
    """The package that was given, or else the folders below src/main/java or src/java."""
    package = target.package
    if package is None:
        folder = target.path.parent.as_posix()
        below = re.fullmatch(r"(?:.*/)?src/(?:main/|test/)?java/(.+)", folder)
        package = below[1].replace("/", ".") if below else _JASON_PACKAGE if target.adapter else ""
    # AgentSpeak takes a name with a capital first for a variable.
    first = "[a-z]" if target.adapter else "[A-Za-z]"
    legal = re.fullmatch(rf"{first}\w*(\.[A-Za-z_]\w*)*", package, re.ASCII)
    if (package or target.adapter) and (
        not legal or reserved("java_keywords") & {*package.split(".")}
    ):
        cause = f"{package!r:.60} cannot be the package of this class"
        raise InputError(cause, remedies=[Give("package", "NAME", "such as org.example")])
    return package


def _comment(text: str) -> str:
    """Java reads \\u000a as a line end even in a comment, but not after a second backslash."""
    plain = printable(text).replace("\\", "\\\\").replace("×", "x").replace("…", "...")
    return _escaped(f"// {plain}".rstrip())


def _escaped(text: str) -> str:
    def units(found: re.Match[str]) -> str:
        return "".join(f"\\u{unit:04x}" for (unit,) in struct.iter_unpack(">H", _utf16(found[0])))

    return re.sub(r"[^ -~]", units, text)


def _utf16(text: str) -> bytes:
    return text.encode("utf-16-be", "surrogatepass")


def _literal(value: str | float) -> str:
    if isinstance(value, str):
        # These few must be octal, since \u escapes are read before the string is.
        return '"' + _escaped(re.sub(r'[\0-\x1f"\\]', lambda c: f"\\{ord(c[0]):03o}", value)) + '"'
    if math.isfinite(value):
        return repr(value)
    return "Double.NEGATIVE_INFINITY" if value < 0 else "Double.POSITIVE_INFINITY"


def _array(array: Array, name: str) -> str:
    """The declaration of a constant array."""
    kind = "String" if isinstance(array, list) else _TYPES[array.dtype.kind]
    return f"private static final {kind}[] {name.upper()} = {_array_value(array, kind)};"


def _array_value(array: Array, kind: str) -> str:
    if isinstance(array, list):
        if len(array) <= _MAX_ITEMS and sum(map(len, array)) <= _MAX_CHARACTERS:
            return "{" + ", ".join(map(_literal, array)) + "}"
        content = b"".join(struct.pack(">i", len(t) // 2) + t for t in map(_utf16, array))
    elif len(array) <= _MAX_ITEMS:
        spell = "0x{:x}L".format if kind == "long" else _literal
        return "{" + ", ".join(map(spell, array.tolist())) + "}"
    else:
        content = array.astype(array.dtype.newbyteorder(">")).tobytes()
    text = base64.b64encode(zlib.compress(content)).decode()
    lines = [f'"{text[at : at + _LINE]}"' for at in range(0, len(text), _LINE)]
    constants = ["\n    + ".join(lines[at : at + _LINES]) for at in range(0, len(lines), _LINES)]
    return (
        f"{kind.lower()}s({len(array)}, unpack({len(content)},\n    "
        + ",\n    ".join(constants)
        + "))"
    )
