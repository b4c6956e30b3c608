"""JSON Lines as a sheet: a record a row, with features beside the rest or under "features"."""

import json
import re
from collections.abc import Iterator
from itertools import islice

import pandas as pd

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.tables import Sheet

_CHUNK_ROWS = 100_000


def is_json_lines(text: str, path: PathLike) -> bool:
    if re.match(r"\s*\[[ \t]*[\r\n{]", text):
        raise InputError(f"{path} is a JSON array; write one object on each line (JSON Lines)")
    return bool(re.match(r'\s*\{|(.*\n){1,2}\{"', text))


def json_lines_sheet(text: str, path: PathLike) -> Sheet:
    """The first record's keys are the header."""
    records, parts = _records(text, path), []
    while chunk := dict(islice(records, _CHUNK_ROWS)):
        parts.append(pd.DataFrame(list(chunk.values()), list(chunk)))
    rows = pd.concat(parts)
    place = f"{path}, line"
    numbered = rows.set_axis(range(rows.shape[1]), axis=1)
    return Sheet(list(rows), numbered, f"{place} {rows.index[0]}", place)


def _records(text: str, path: PathLike) -> Iterator[tuple[int, dict[str, object]]]:
    keys = None
    for line, found in enumerate(re.finditer(r"([^\r\n]*)(?:\r\n?|\n|$)", text), 1):
        if not (written := found[1].strip()):
            continue
        try:
            record = json.loads(written)
        except (ValueError, RecursionError) as error:
            cause = f"this is not one JSON object ({getattr(error, 'msg', error)})"
            raise InputError(f"{path}, line {line}: {cause}") from None
        if not isinstance(record, dict):
            cause = f"a record should be an object, not {written[:40]}"
            raise InputError(f"{path}, line {line}: {cause}")
        if isinstance(record.get("features"), dict):
            record |= record.pop("features")
        keys = keys or record.keys()
        if lacking := keys - record.keys():
            raise InputError(f"{path}, line {line}: the record has no {min(lacking)!r}")
        yield line, {key: record[key] for key in keys}
