"""Read TOML files as people save them, and say on which line one is wrong."""

import codecs
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.files import PathLike

MAX_BYTES = 2**24

_KINDS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text in quotes",
    list: "a list in [brackets]",
    dict: "a table",
}


class TomlTable:
    """One table of a file. Its keys match in any letter case, and with - for _."""

    def __init__(self, path: PathLike, lines: list[str], given: Mapping[str, Any], start: int = 0):
        self._path, self._lines, self._start = path, lines, start
        self.entries: dict[str, Any] = {}
        for key, value in given.items():
            if plain_key(key) in self.entries:
                raise self.error(key, f"{key} is given twice; keep one")
            self.entries[plain_key(key)] = value

    def allow(self, known: Iterable[str], kind: str = "key") -> None:
        """Refuse any other key, and suggest the nearest known one."""
        names = list(known)
        for key in self.entries:
            if key not in map(plain_key, names):
                raise self.error(key, unknown(kind, key, names))

    def get(self, key: str, kinds: type | tuple[type, ...], default: Any = None) -> Any:
        """A key's value, which must be of one of these types. A whole number is also a float."""
        if key not in self.entries:
            return default
        value, allowed = self.entries[key], kinds if isinstance(kinds, tuple) else (kinds,)
        if type(value) in allowed or (type(value) is int and float in allowed):
            return value
        wanted = " or ".join(_KINDS[kind] for kind in allowed)
        raise self.error(key, f"{key} should be {wanted}, not {value!r:.80}")

    def table(self, key: str) -> "TomlTable":
        """The table [key]; empty if there is none."""
        return TomlTable(self._path, self._lines, self.get(key, dict, {}), self._line_of(key))

    def tables(self, key: str) -> list["TomlTable"]:
        """Each table [[key]]. A single [key] counts as one."""
        given = self.get(key, (list, dict), [])
        given = [given] if isinstance(given, dict) else given
        if not all(isinstance(each, dict) for each in given):
            raise self.error(key, f"{key} should be tables, each under a line [[{key}]]")
        starts = list(self._matches(key, r"^\s*\[\[\s*", r"\s*\]\]"))
        if len(starts) != len(given):
            starts = [self._line_of(key)] * len(given)
        return [
            TomlTable(self._path, self._lines, *each) for each in zip(given, starts, strict=True)
        ]

    def error(self, key: str | None, message: str) -> InputError:
        """An error to raise, which names the file and the line of the key, or of this table."""
        line = self._line_of(key) if key else self._start
        return InputError(f"{self._path}{f', line {line}' if line else ''}: {message}")

    @contextmanager
    def blame(self, key: str | None) -> Iterator[None]:
        """Add the file and the key's line to an `InputError` raised in the block."""
        try:
            yield
        except InputError as error:
            raise self.error(key, str(error)) from error

    def _line_of(self, key: str) -> int:
        return next(self._matches(key, r"^(?:[^#]*[{,.])?[\s\[]*", r"\s*[=.\]]"), self._start)

    def _matches(self, key: str, before: str, after: str) -> Iterator[int]:
        # tomllib keeps no positions, so look for the key from this table's header on.
        name = "[-_ ]".join(map(re.escape, plain_key(key).split("_")))
        pattern = re.compile(rf"{before}[\"']?{name}[\"']?{after}", re.IGNORECASE)
        for number, line in enumerate(self._lines, 1):
            if number >= self._start and pattern.match(line[:1000]):
                yield number


def plain_key(key: str) -> str:
    return re.sub("[- ]", "_", key.strip().casefold())


def read_toml(path: PathLike) -> TomlTable:
    """The file's top table. It may have a BOM and any line ends, and be UTF-8 or UTF-16."""
    lines = re.split("\r\n|\r|\n", _read_text(path))
    try:
        return TomlTable(path, lines, tomllib.loads("\n".join(lines)))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to read") from None
    except ValueError as error:
        found = re.fullmatch(r"(.*) \(at (?:line (\d+).*|end of document)\)", str(error), re.DOTALL)
        reason = found[1] if found else str(error)
        number = int(found[2]) if found and found[2] else len("\n".join(lines).rstrip().split("\n"))
        hint = '; put text in "straight quotes", lists in [brackets]' * (reason == "Invalid value")
        if "\xa0" in lines[number - 1]:
            hint = "; replace the no-break space with an ordinary one"
        raise InputError(
            f"{path}, line {number}: not valid TOML ({reason}): "
            f"{lines[number - 1].strip()!r:.80}{hint}"
        ) from None


def _read_text(path: PathLike) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error
    if len(content) > MAX_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_BYTES >> 20} MB for a TOML file")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode("utf-16" if wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: not UTF-8 text; save it as UTF-8") from None
