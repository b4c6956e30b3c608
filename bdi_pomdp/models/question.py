"""What a model file's property asks about the values, once they are known."""

import operator
from typing import NamedTuple

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Question(NamedTuple):
    """A property. `over_starts` is "min" or "max" if it picks among several initial states."""

    name: str
    formula: str
    comparison: str | None = None
    threshold: float = 0.0
    over_starts: str | None = None

    def holds(self, lower: float, upper: float) -> bool | None:
        """Whether a value within these bounds meets the threshold, or None if that is open."""
        if self.comparison is None:
            return None
        first, second = (_COMPARISONS[self.comparison](x, self.threshold) for x in (lower, upper))
        return bool(first) if first == second else None
