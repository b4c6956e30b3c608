"""Read the experimenter's goal: the cells that should each hold a tile."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.worlds.grid import Cell, Grid

PATTERNS = {
    "ring": "XXX/X.X/XXX",
    "block": "XXX/XXX/XXX",
    "cross": ".X./XXX/.X.",
    "line": "XXXXX",
}

_CELL = re.compile(r"(-?\d{1,9})\s*,\s*(-?\d{1,9})")
_BETWEEN_CELLS = re.compile(r"[\s,;()\[\]]*")
_FORMS = f"{', '.join(PATTERNS)}, a picture such as XX./.XX, or cells such as '2,3 2,4'"


def goal_text(given: object) -> str:
    """A name, a picture, or cells in a text or a list, as one line for the record."""
    if isinstance(given, Iterable) and not isinstance(given, str):
        cells = [",".join(map(str, part)) if isinstance(part, Iterable) else "" for part in given]
        if not all(map(_CELL.fullmatch, cells)):
            raise ValueError("should list cells, each a pair of whole numbers")
        return " ".join(cells)
    if not isinstance(given, str):
        raise ValueError(f"should be {_FORMS}")
    if (name := given.strip().casefold()) in PATTERNS:
        return name
    if _BETWEEN_CELLS.fullmatch(_CELL.sub("", given)):
        return " ".join(f"{x},{y}" for x, y in _CELL.findall(given))
    rows = textwrap.dedent("\n".join(given.splitlines())).strip("\n").split("\n")
    picture = "/".join(row.rstrip() for row in rows).upper().replace("#", "X")
    if set(picture) - set("X./"):
        raise ValueError(f"should be {_FORMS}")
    if len({len(row) for row in picture.split("/")}) > 1:
        raise ValueError("should have rows of one length, with . for an empty cell")
    return picture


@lru_cache
def goal_cells(text: str, grid: int) -> tuple[Cell, ...]:
    """The cells of what `goal_text` gave, in order. A picture lies in the middle of the grid."""
    if "," in text:
        cells = [(int(x), int(y)) for x, y in _CELL.findall(text)]
    else:
        cells = _centred(PATTERNS.get(text, text).split("/"), grid)
    if not cells:
        raise unbuildable(f"it has no cell for a tile; give {_FORMS}")
    for (x, y), count in Counter(cells).items():
        if not Grid(grid, grid).holds((x, y)):
            raise unbuildable(
                f"cell {x},{y} is off the grid, where x and y run from 0 to {grid - 1}"
            )
        if count > 1:
            raise unbuildable(f"it lists cell {x},{y} more than once, and a cell holds one tile")
    return tuple(sorted(cells))


def unbuildable(reason: str) -> InputError:
    return InputError(f"the goal cannot be built: {reason}", setting="goal")


def _centred(rows: list[str], grid: int) -> list[Cell]:
    width, height = len(rows[0]), len(rows)
    if max(width, height) > grid:
        raise unbuildable(f"it is {width} by {height} cells, and the grid {grid}; raise grid")
    left, top = (grid - width) // 2, (grid - height) // 2
    return [
        (left + x, top + y) for y, row in enumerate(rows) for x in range(width) if row[x] == "X"
    ]
