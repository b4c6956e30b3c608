"""An index of alpha vectors, which finds the best one for a belief.

The active vectors of a block are copied, in single precision, into tiles of [place][64 vectors],
chained from the newest back. A `Match` remembers the best vector so far and how many it has seen,
so a belief is only ever compared with vectors that are new to it. Single precision merely
nominates candidates: values are always taken in double precision.
"""

from typing import NamedTuple

import numpy as np

from bdi_pomdp.solvers.pomdp.arrays import Array, enlarged, lean_kernel, record
from bdi_pomdp.solvers.pomdp.beliefs import Successors
from bdi_pomdp.solvers.pomdp.blocks import BlockModel, block_sizes
from bdi_pomdp.solvers.pomdp.plans import Plans
from bdi_pomdp.solvers.pomdp.simd_dot import LANES, dot_products

TILE = record(first=np.int64, previous=np.int32, filled=np.int32)
# `value` is weighted by the belief's chance. Nothing is known while `seen` is 0.
MATCH = record(value=np.float64, plan=np.int32, seen=np.int32)
SIZES = record(tiles=np.int64, cells=np.int64, active=np.int64)

_EMPTY = np.iinfo(np.int32).max
_SINGLE_ERROR = 2e-6
_CACHE_LINE = 64


class VectorIndex(NamedTuple):
    """`heads[block]` is its newest tile, or 0, and `newest[block]` its newest plan.

    Tiles are only appended to, so a copy with its own `heads` and `newest` is a snapshot that
    another thread may read.
    """

    records: Array
    members: Array
    cells: Array
    heads: Array
    newest: Array
    sizes: Array


class ScanScratch(NamedTuple):
    """One thread's scratch space. A vector that is better by under `slack` may be missed."""

    scores: Array
    cursors: Array
    slack: float


def new_index(
    model: BlockModel, plans: Plans, active: Array, reserved: slice | None = None
) -> VectorIndex:
    """An index of these plans, in rising order, with room for all that are `reserved`."""
    sizes = block_sizes(model)
    blocks = plans.records["block"][active if reserved is None else reserved]
    needed = -(-np.bincount(blocks, minlength=len(sizes)) // LANES)
    heads, newest = np.zeros((2, len(sizes)), np.int32)
    empty = np.zeros(0, TILE), np.zeros((0, LANES), np.int32), np.zeros(0, np.float32)
    vectors = VectorIndex(*empty, heads, newest, np.array([(1, 0, 0)], SIZES))
    vectors = with_room(vectors, int(needed.sum()), int(needed @ sizes))
    _add_all(model, plans, vectors, active.astype(np.int64))
    return vectors


def with_room(vectors: VectorIndex, count: int, rows: int) -> VectorIndex:
    """The same index with room for `count` more tiles, of `rows` places in all."""
    count += vectors.sizes["tiles"][0]
    cells, size = vectors.cells, int(vectors.sizes["cells"][0]) + rows * LANES
    if size > len(cells):
        spare = np.zeros(2 * size + _CACHE_LINE, np.float32)
        cells = spare[-spare.ctypes.data % _CACHE_LINE // spare.itemsize :][: 2 * size]
        cells[: len(vectors.cells)] = vectors.cells
    return vectors._replace(
        records=enlarged(vectors.records, count),
        members=enlarged(vectors.members, count),
        cells=cells,
    )


def snapshot(vectors: VectorIndex) -> VectorIndex:
    """A view that later additions do not change."""
    return vectors._replace(heads=vectors.heads.copy(), newest=vectors.newest.copy())


def new_scratch(width: int, slack: float) -> ScanScratch:
    """Space to match `width` beliefs at once."""
    return ScanScratch(np.zeros(LANES, np.float32), np.zeros(width, np.int32), slack)


@lean_kernel()
def add_vector(model: BlockModel, plans: Plans, vectors: VectorIndex, plan: int) -> None:
    """Make a plan active. There must be room for one more tile."""
    own, sizes = plans.records[plan], vectors.sizes[0]
    size = model.state_first[own.block + 1] - model.state_first[own.block]
    head = vectors.heads[own.block]
    if head == 0 or vectors.records[head].filled == LANES:
        vectors.records[sizes.tiles].first, vectors.records[sizes.tiles].previous = (
            sizes.cells,
            head,
        )
        head = vectors.heads[own.block] = sizes.tiles
        for lane in range(LANES):
            vectors.members[head, lane] = _EMPTY
        for cell in range(sizes.cells, sizes.cells + size * LANES):
            vectors.cells[cell] = -1e35
        sizes.tiles, sizes.cells = sizes.tiles + 1, sizes.cells + size * LANES
    tile = vectors.records[head]
    for place in range(size):
        vectors.cells[tile.first + place * LANES + tile.filled] = plans.values[own.first + place]
    vectors.members[head, tile.filled], vectors.newest[own.block] = plan, plan
    tile.filled, sizes.active = tile.filled + 1, sizes.active + 1


@lean_kernel()
def _add_all(model: BlockModel, plans: Plans, vectors: VectorIndex, active: Array) -> None:
    for plan in active:
        add_vector(model, plans, vectors, plan)


@lean_kernel()
def match(
    plans: Plans, vectors: VectorIndex, scan: ScanScratch, beliefs: Successors, matches: Array
) -> int:
    """Bring `matches[k]` up to date for the k-th belief: max_α α·b. Returns the work done.

    The beliefs take the tiles in step, so that a tile is read from memory once for all of them.
    """
    cursors, scores, work, waiting = scan.cursors, scan.scores, 0, 0
    for column in range(len(matches)):
        block = beliefs.blocks[column]
        stale = beliefs.masses[column] > 0 and matches[column].seen <= vectors.newest[block]
        cursors[column], waiting = vectors.heads[block] if stale else 0, waiting + stale
        if stale and matches[column].seen == 0:
            matches[column].value = -np.inf
    while waiting:
        for column in range(len(matches)):
            tile, best, mass = cursors[column], matches[column], beliefs.masses[column]
            if tile == 0:
                continue
            first, last = beliefs.first[column], beliefs.first[column + 1]
            places, weights = beliefs.places[first:last], beliefs.weights[first:last]
            newest = vectors.newest[beliefs.blocks[column]]
            top = dot_products(
                vectors.cells[vectors.records[tile].first :], places, weights, scores
            )
            work += 2 * len(places) + 12
            needed = best.value + scan.slack * mass - _SINGLE_ERROR * abs(top)
            if top > needed or best.value == -np.inf:
                # `top` may belong to a vector outside this snapshot, so it is found again.
                members, top = vectors.members[tile], -np.inf
                filled = vectors.records[tile].filled
                for lane in range(filled):
                    if members[lane] <= newest:
                        top = max(top, scores[lane])
                margin = scan.slack * mass - _SINGLE_ERROR * abs(top)
                for lane in range(filled - 1, -1, -1):
                    plan = members[lane]
                    close = scores[lane] >= top + min(margin, 0.0) and best.seen <= plan <= newest
                    if close and scores[lane] > best.value + margin:
                        vector, value = plans.values[plans.records[plan].first :], 0.0
                        for index in range(len(places)):
                            value += weights[index] * vector[places[index]]
                        work += len(places) + 100
                        if value > best.value:
                            best.value, best.plan = value, plan
            cursors[column] = vectors.records[tile].previous
            if cursors[column] == 0 or vectors.members[tile, 0] <= best.seen:
                cursors[column], best.seen, waiting = 0, newest + 1, waiting - 1
    return work


@lean_kernel()
def renumber(matches: Array, numbers: Array, kept_below: Array) -> None:
    """Follow a pruning in which plan i became `numbers[i]`, or -1 if it was deleted."""
    for best in matches:
        if best.seen and numbers[best.plan] >= 0:
            best.plan, best.seen = numbers[best.plan], kept_below[best.seen]
        else:
            best.value, best.seen = 0.0, 0
