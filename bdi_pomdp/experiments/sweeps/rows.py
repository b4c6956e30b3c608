"""Stored trials as a table with one row a trial: in a CSV file, or in a DataFrame."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.files import atomic_write
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.experiments.folder import table_line
from bdi_pomdp.experiments.sweeps.design import DesignCell, Experiment
from bdi_pomdp.experiments.sweeps.store import Store

if TYPE_CHECKING:
    from pandas import DataFrame

_FRACTIONS = ("effectiveness", "commitment")


class Columns:
    """The columns that say which cell a row is from: the agent, the world and the settings.

    `reserved` are the names of the table's other columns, which no setting or measure may take.
    """

    def __init__(self, cells: Sequence[DesignCell], reserved: Sequence[str] = ()) -> None:
        sweeps = list({cell.sweep.world: cell.sweep for cell in cells}.values())
        self._settings = list(dict.fromkeys(name for sweep in sweeps for name in sweep.settings))
        self._own = ["agent"]
        self._own += ["chosen"] * any(cell.label != cell.agent.label for cell in cells)
        self._own += ["world"] * (len(sweeps) > 1)
        self._reserved = ["trial", *reserved]
        taken = {*self._own, *self._reserved}
        self.names = self._own + ["setting_" * (name in taken) + name for name in self._settings]

    def of(self, cell: DesignCell) -> list[object]:
        own = {"agent": cell.label, "chosen": cell.agent.label, "world": cell.sweep.world}
        return [*(own[name] for name in self._own), *map(cell.condition.get, self._settings)]

    def measure_name(self, measure: str) -> str:
        """A world may have a setting and a measure of one name, such as `score`."""
        return "measured_" * (measure in [*self.names, *self._reserved]) + measure


def write_trials(path: Path, store: Store, cells: Sequence[DesignCell]) -> None:
    """Write every stored trial of the cells, a chunk at a time."""
    columns, measures = Columns(cells), store.measures(cells)
    with atomic_write(path) as file:
        file.write(table_line([*columns.names, "trial", *map(columns.measure_name, measures)]))
        for cell in cells:
            start = table_line([*columns.of(cell), ""]).decode().removesuffix("\n")
            for trials, values in store.chunks(cell, range(cell.trials), measures):
                fields = map(_numbers, measures, values)
                rows = map(",".join, zip(map(str, trials), *fields, strict=True))
                file.write((start + f"\n{start}".join(rows) + "\n").encode())


def check_frame_fits(experiment: Experiment) -> None:
    columns = 6 + max(len(sweep.settings) for sweep in experiment.sweeps)
    advice = "pass summary=True, with output= to keep the trials in a file"
    rows = experiment.rows
    require_memory(16 * rows * columns, f"a DataFrame of {rows:,} trials", advice)


def trials_frame(store: Store, cells: Sequence[DesignCell]) -> "DataFrame":
    """What `write_trials` writes, for cells that are finished."""
    import pandas

    columns, measures, trials = Columns(cells), store.measures(cells), cells[0].trials
    places = pandas.DataFrame([columns.of(cell) for cell in cells], columns=columns.names)
    frame = places.loc[places.index.repeat(trials)].reset_index(drop=True)
    frame["trial"] = np.tile(np.arange(trials), len(cells))
    for name, values in zip(measures, store.read(cells, range(trials), measures), strict=True):
        whole = name not in _FRACTIONS and _is_whole(values).all()
        frame[columns.measure_name(name)] = values.ravel().astype(np.int64 if whole else float)
    return frame


def _is_whole(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    return (values == np.floor(values)) & (np.abs(values) < 2**53)


def _numbers(measure: str, values: NDArray[np.float64]) -> list[str]:
    """Each value in its shortest exact form. Formatting is slow, and most values repeat."""
    distinct, places = np.unique(values + 0.0, return_inverse=True)
    texts = np.array(list(map(repr, distinct.tolist())), object)
    if measure not in _FRACTIONS:
        whole = _is_whole(distinct)
        texts[whole] = list(map(str, distinct[whole].astype(np.int64).tolist()))
    texts[np.isnan(distinct)] = ""
    return texts[places].tolist()
