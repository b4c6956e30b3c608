"""The meta-level model of Schut et al. (2004), sections 4.1 and 4.2.1. It is deterministic.

A state's worth W is a hole's score if the closest hole c lies on the route from the agent a to
the intention i, a's own cell included, and otherwise 0. With a′ the next cell of the route:

    act:         (W if W > 0 else −1) + γ V(c, a′, i)
    deliberate:  W + γ V(c, a, c)

A reached hole (c = a) is absorbing, and keeps paying.
"""

from collections.abc import Callable

import numpy as np

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.worlds.tileworld.grid_tables import GridTables
from bdi_pomdp.worlds.tileworld.meta_operator import Changes, MetaOperator, Pass, maximise_row

# The paper's score. Any positive worth gives the same table.
WORTH = 10.0
FUTILE_MOVE = -1.0


class PaperModel(MetaOperator):
    def __init__(
        self, grid: int, discount: float, symmetric: bool = True, threads: int | None = None
    ) -> None:
        super().__init__(grid, symmetric, threads)
        self.discount = float(discount)
        self.discounts = self.discount, self.discount
        self.largest_value = WORTH / (1 - discount)

        tables, cells = self.tables, grid * grid
        agent, closest = np.ogrid[:cells, : cells + 1]
        images = tables.images[tables.turns[closest], agent]
        parts = tables.slices[closest].astype(np.int64)
        # [agent, closest]: the number of the state that deliberating leads to.
        self._adopted = (parts * cells + images) * (cells + 1) + tables.intentions[parts]

    def _prepare(self, work: Pass) -> Callable[[int], Changes]:
        adopted = work.values.reshape(-1)[self._adopted]
        return lambda part: _update_slice(self.tables, self.discount, adopted, work, part)


@kernel()
def _update_slice(
    tables: GridTables, discount: float, adopted: Values, work: Pass, part: int
) -> Changes:
    """The module's recurrence, for the states of one intention."""
    values, headings = work.values[part], tables.headings[tables.intentions[part]]
    act, deliberate = np.empty(values.shape[1]), np.empty(values.shape[1])
    low, high, changed = np.inf, -np.inf, 0
    for agent in tables.orders[part]:
        cell = ahead = tables.neighbours[agent, headings[agent]]
        for closest in range(len(act)):
            act[closest] = FUTILE_MOVE + discount * values[ahead, closest]
            deliberate[closest] = discount * adopted[agent, closest]
        for _ in range(tables.grid):
            act[cell] = WORTH + discount * values[ahead, cell]
            deliberate[cell] = WORTH + discount * adopted[agent, cell]
            cell = tables.neighbours[cell, headings[cell]]
        act[agent] = deliberate[agent] = WORTH + discount * values[agent, agent]
        least, most, switched = maximise_row(work, part, agent, act, deliberate)
        low, high, changed = min(low, least), max(high, most), changed + switched
    return low, high, changed
