"""Read TOML files as people save them, and say on which line one is wrong."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.text import SAVE_AS_UTF8, read_text

MAX_BYTES = 2**24

# By pydantic's name for the complaint.
_WANTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "string_type": "text in quotes",
    "list_type": "a list in [brackets]",
    "dict_type": "a table",
}


class TomlTable:
    """One table of a file. Its keys match in any letter case, and with - for _."""

    def __init__(self, path: PathLike, lines: list[str], given: Mapping[str, Any], start: int = 0):
        self._path, self._lines, self._start = path, lines, start
        self.folder = Path(path).parent
        self.entries: dict[str, Any] = {}
        for key, value in given.items():
            if plain_key(key) in self.entries:
                raise self.error(key, f"{key} is given twice; keep one")
            self.entries[plain_key(key)] = value

    def allow(self, known: Iterable[str]) -> None:
        """Refuse any other key, and suggest the nearest known one."""
        names = list(known)
        for key in self.entries:
            if key not in map(plain_key, names):
                raise self.error(key, unknown("key", key, names))

    def get(self, key: str, kind: Any, default: object = None) -> Any:
        """A key's value, which must be of this type, such as `str | list[str]`."""
        if key not in self.entries:
            return default
        try:
            return TypeAdapter(kind).validate_python(self.entries[key], strict=True)
        except ValidationError as error:
            wanted = dict.fromkeys(_WANTED[each["type"]] for each in error.errors())
            cause = f"{key} should be {' or '.join(wanted)}, not {self.entries[key]!r:.80}"
            raise self.error(key, cause) from None

    def table(self, key: str) -> "TomlTable":
        """The table [key]; empty if there is none."""
        return TomlTable(self._path, self._lines, self.get(key, dict, {}), self._line_of(key))

    def tables(self, key: str) -> list["TomlTable"]:
        """Each table [[key]]. A single [key] counts as one."""
        given = self.get(key, list[dict] | dict, [])
        given = [given] if isinstance(given, dict) else given
        starts = list(self._matches(key, r"^\s*\[\[\s*", r"\s*\]\]"))
        if len(starts) != len(given):
            starts = [self._line_of(key)] * len(given)
        return [
            TomlTable(self._path, self._lines, *each) for each in zip(given, starts, strict=True)
        ]

    def error(self, key: str | None, cause: str) -> InputError:
        """An error to raise, which names the file and the line of the key, or of this table."""
        return InputError(cause).within(self._place(key))

    @contextmanager
    def blame(self, key: str | None = None) -> Iterator[None]:
        """Add the file and a line to an `InputError`: the key's, its setting's or the table's."""
        try:
            yield
        except InputError as error:
            raise error.within(self._place(key or error.setting)) from error

    def _place(self, key: str | None) -> str:
        line = self._line_of(key) if key and plain_key(key) in self.entries else self._start
        return f"{self._path}, line {line}" if line else str(self._path)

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
    """The file's top table."""
    lines = read_text(path, limit=MAX_BYTES, remedy=SAVE_AS_UTF8).split("\n")
    try:
        return TomlTable(path, lines, tomllib.loads("\n".join(lines)))
    except RecursionError:
        raise InputError(f"{path} is nested too deeply to read") from None
    except ValueError as error:
        # Before Python 3.14, tomllib gives the place only in its message.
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
