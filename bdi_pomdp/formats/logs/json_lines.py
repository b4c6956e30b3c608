"""JSON Lines as a sheet: a record a row, with features beside the rest or under "features"."""

import io
import json
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pandas as pd

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.csv_tables import cut_line_note
from bdi_pomdp.formats.tables import Sheet

_CHUNK_ROWS = 20_000


def is_json_lines(content: bytes, path: PathLike) -> bool:
    if re.match(rb"\s*\[[ \t]*[\r\n{]", content):
        raise InputError(f"{path} is a JSON array; write one object on each line (JSON Lines)")
    return bool(re.match(rb'\s*\{|(.*\n){1,2}\{"\w', content))


def json_lines_sheet(content: bytes, path: PathLike) -> Sheet:
    """The header is every key of every record."""
    records, parts = _records(content, path), []
    keys: dict[str, object] = {}
    lacking: dict[str, int] = {}
    first = 0
    while chunk := dict(islice(records, _CHUNK_ROWS)):
        for line, record in chunk.items():
            if not first:
                first, keys = line, dict(record)
            elif record.keys() != keys.keys():
                lacking = dict.fromkeys(keys.keys() - record.keys(), line) | lacking
                lacking |= dict.fromkeys(record.keys() - keys.keys(), first)
                keys |= record
        part = pd.DataFrame(list(chunk.values()), list(chunk), dtype=object)
        parts.append(pd.DataFrame({key: _compact(part[key]) for key in part}, part.index))
    if not parts:
        raise InputError(f"{path} has no whole record")
    rows, place = pd.concat(parts), f"{path}, line"
    numbered = rows.set_axis(range(rows.shape[1]), axis=1)
    return Sheet(list(rows), numbered, f"{place} {first}", place, lacking=lacking)


def _compact(column: pd.Series) -> pd.Series:
    """Numbers as an array, and one object for each text. Left to pandas, null would become NaN."""
    if pd.api.types.infer_dtype(column, skipna=False) in ("integer", "floating", "boolean"):
        with suppress(OverflowError):
            return column.infer_objects()
    cells = [sys.intern(cell) if isinstance(cell, str) else cell for cell in column.tolist()]
    return pd.Series(cells, column.index, dtype=object)


def _records(content: bytes, path: PathLike) -> Iterator[tuple[int, dict[str, object]]]:
    for line, whole in enumerate(io.TextIOWrapper(io.BytesIO(content), "utf-8"), 1):
        if not (written := whole.strip()):
            continue
        try:
            record = json.loads(written)
        except (ValueError, RecursionError) as error:
            if not whole.endswith("\n") and written.startswith("{"):
                warnings.warn(cut_line_note(path, line), stacklevel=2)
                return
            cause = f"this is not one JSON object ({getattr(error, 'msg', error)})"
            raise InputError(f"{path}, line {line}: {cause}") from None
        if not isinstance(record, dict):
            cause = f"a record should be an object, not {written[:40]}"
            raise InputError(f"{path}, line {line}: {cause}")
        if isinstance(record.get("features"), dict):
            features = record.pop("features")
            for key in features.keys() & record.keys():
                if features[key] != record[key]:
                    cause = f"{key!r} is both among the features and beside them; rename one"
                    raise InputError(f"{path}, line {line}: {cause}")
            record |= features
        yield line, record
