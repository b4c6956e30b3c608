"""Trial results with named axes, so that a claim can be written as the paper words it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.experiments.sweeps.design import DesignCell
from bdi_pomdp.experiments.sweeps.store import Store
from bdi_pomdp.reports.labels import describe

MEASURES = ("effectiveness", "commitment", "actions")


@dataclass(frozen=True)
class Scores:
    """values[level of each axis, ..., trial]. Arithmetic is trial by trial, and so stays paired."""

    axes: dict[str, list[Any]]
    values: NDArray[np.float64]

    def at(self, **wanted: Any) -> "Scores":
        """Fix an axis at a level, or keep the levels that are in a list or pass a test."""
        axes, values = dict(self.axes), self.values
        for name, choice in wanted.items():
            axis, levels = list(axes).index(name), axes[name]
            if callable(choice) or isinstance(choice, list):
                axes[name] = [*filter(choice, levels)] if callable(choice) else choice
                values = values.take([levels.index(level) for level in axes[name]], axis)
            else:
                values = np.moveaxis(values, axis, 0)[levels.index(choice)]
                del axes[name]
        return Scores(axes, values)

    def reduce(self, how: Callable[..., Any], *names: str) -> "Scores":
        """Collapse these axes, or all of them, within each trial."""
        names = names or tuple(self.axes)
        kept = {name: levels for name, levels in self.axes.items() if name not in names}
        return Scores(kept, how(self.values, axis=tuple(map(list(self.axes).index, names))))

    def mean(self, *names: str) -> "Scores":
        return self.reduce(np.mean, *names)

    def like(self, function: Callable[..., float]) -> "Scores":
        """A function of the axes' levels, as scores that are the same in every trial."""
        places = np.ndindex(*self.values.shape[:-1])
        values = np.array([function(**self.place(index)) for index in places])
        return Scores(self.axes, values.reshape(*self.values.shape[:-1], 1))

    def place(self, index: Sequence[Any]) -> dict[str, Any]:
        return {name: self.axes[name][level] for name, level in zip(self.axes, index, strict=True)}

    def where(self, index: Sequence[Any]) -> str:
        return describe(self.place(index)).replace("agent ", "")

    def __sub__(self, other: "Scores") -> "Scores":
        assert list(self.axes.items()) == list(other.axes.items())
        return Scores(self.axes, self.values - other.values)

    def __truediv__(self, other: "Scores") -> "Scores":
        assert list(self.axes.items()) == list(other.axes.items())
        return Scores(self.axes, self.values / other.values)


# Each study's scores, with an axis for the measure, each setting that it lists, and the agent.
Results = Mapping[str, Scores]


def read_scores(store: Store, cells: Sequence[DesignCell], listed: Sequence[str]) -> Scores:
    sweep, trials = cells[0].sweep, cells[0].trials
    settings = {name: levels for name, levels in sweep.settings.items() if name in listed}
    axes: dict[str, list[Any]] = {"measure": list(MEASURES), **settings, "agent": sweep.labels}
    values = store.read(cells, range(trials), MEASURES)
    return Scores(axes, values.reshape(*map(len, axes.values()), trials))
