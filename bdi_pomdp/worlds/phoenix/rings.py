"""Where to cut a line round a fire."""

import math
from collections.abc import Callable, Collection

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from bdi_pomdp.worlds.phoenix.beliefs import Ring
from bdi_pomdp.worlds.phoenix.terrain import Terrain

# How many cells beyond the predicted fire a line may stray.
LEEWAY = 5
# The steps of cutting that are worth spending to keep a hectare outside the line.
STEPS_PER_HECTARE = 0.2
# Flows are whole numbers.
_UNITS, _UNCUTTABLE = 1000, 10**8


def cheapest_ring(
    terrain: Terrain, doomed: Collection[int], is_spent: Callable[[int], bool]
) -> Ring:
    """The ring round the doomed cells that costs the least in cutting and in value given up.

    It is a minimum cut. Each cell of fuel nearby is an entrance and an exit, joined by the cost of
    cutting it, and its exit drains its value. Water, rock and spent cells cost nothing to hold.
    """
    burning = np.fromiter(doomed, int)
    ys, xs = (
        np.arange(max(at.min() - LEEWAY, 0), min(at.max() + LEEWAY + 1, length))
        for at, length in zip(
            np.divmod(burning, terrain.stride),
            (len(terrain.cut) // terrain.stride, terrain.stride),
            strict=True,
        )
    )
    window = ys[:, None] * terrain.stride + xs
    cells, size = window.ravel(), window.size
    work, value = np.frombuffer(terrain.cut)[cells], np.frombuffer(terrain.value)[cells]
    alight = np.isin(cells, burning, kind="table")
    fuel = np.isfinite(work) & ~alight & ~np.fromiter(map(is_spent, cells.tolist()), bool)
    inner = np.pad(np.ones((len(ys) - 2, len(xs) - 2), bool), 1).ravel()

    source, sink, own = 2 * size, 2 * size + 1, np.flatnonzero(fuel)
    starts = np.flatnonzero((fuel | alight) & inner).repeat(4)
    ends = starts + np.tile([1, -1, len(xs), -len(xs)], len(starts) // 4)
    starts, ends = starts[fuel[ends]], ends[fuel[ends]]
    tails = np.concatenate([own, size + own, np.where(alight[starts], source, size + starts)])
    heads = np.concatenate([size + own, np.full(len(own), sink), ends])
    drains = np.where(inner, value * STEPS_PER_HECTARE, np.inf)
    costs = np.concatenate([work[own], drains[own], np.full(len(ends), np.inf)])
    capacities = np.ceil(costs * _UNITS).clip(max=_UNCUTTABLE).astype(np.int32)
    edges = tails.astype(np.int32), heads.astype(np.int32)
    graph = csr_array((capacities, edges), shape=(sink + 1, sink + 1))

    residual = graph - maximum_flow(graph, source, sink).flow
    residual.eliminate_zeros()
    reached = np.zeros(sink + 1, bool)
    reached[breadth_first_order(residual, source, return_predecessors=False)] = True
    entered, passed = reached[:size], reached[size:source]
    return Ring(cells[entered & ~passed].tolist(), {*doomed, *cells[passed].tolist()})


def cost_of(terrain: Terrain, ring: Ring, cleared: Collection[int]) -> float:
    """What `cheapest_ring` minimises."""
    work = math.fsum(terrain.cut[cell] for cell in ring.line if cell not in cleared)
    return work + STEPS_PER_HECTARE * math.fsum(terrain.value[cell] for cell in ring.inside)
