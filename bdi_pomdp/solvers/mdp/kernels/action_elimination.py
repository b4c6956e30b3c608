"""A backup by action elimination, for when the values of the policy's own actions are known.

Late in a solve few other actions (rivals) can still be the best, and their rows lie scattered in
memory. Listing them first lets each row be prefetched. The result is that of `products.back_up`.
"""

import numpy as np

from bdi_pomdp.common.kernels import kernel, prange
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices, Pairs
from bdi_pomdp.solvers.mdp.kernels.prefetch import ROWS_AHEAD, prefetch_row
from bdi_pomdp.solvers.mdp.kernels.products import BLOCKS, Backup, CsrMatrix, block_range, product

# States whose rivals are listed at a time, so that the list stays in the cache.
_BATCH = 1024


@kernel(_nrt=False)
def back_up_rivals(
    pairs: Pairs, job: Backup, futures: Values, rivals: Indices, first: int, last: int
) -> tuple[int, int]:
    """`futures` holds γ Σ p v for each state's action, and `rivals` has two places for each pair.

    The model has one discount. Returns the actions changed and the entries read.
    """
    values, ceilings, rise, margin, policy, out = job
    rows = CsrMatrix(pairs.first_entry, pairs.successor, pairs.probability, True)
    changed = read = 0
    start = np.int64(pairs.first_pair[first])
    for batch in range(first, last, _BATCH):
        end = start
        for state in range(np.uint32(batch), np.uint32(min(batch + _BATCH, last))):
            held = policy[state]
            out[state] = futures[state] = best = pairs.reward[held] + futures[state]
            ceilings[held] = best - rise
            for pair in range(pairs.first_pair[state], pairs.first_pair[state + 1]):
                rivals[end, 0], rivals[end, 1] = pair, state
                end += (pair != held) & (not ceilings[pair] + rise < best)
        for place in range(start, end):
            if place + ROWS_AHEAD < end:
                ahead = pairs.row[rivals[place + ROWS_AHEAD, 0]]
                prefetch_row(rows.first_entry, rows.column, rows.weight, ahead)
            pair, state = rivals[place, 0], rivals[place, 1]
            best, row = out[state], pairs.row[pair]
            if ceilings[pair] + rise < best:
                continue
            value = pairs.reward[pair] + pairs.discount[0] * product(rows, row, values)
            ceilings[pair] = value - rise
            read += int(np.int64(rows.first_entry[row + 1] - rows.first_entry[row]))
            if value > best:
                out[state], enough = value, futures[state] + margin
                if value > enough:
                    policy[state] = pair
                    changed += not best > enough
    return changed, read


@kernel(parallel=True)
def back_up_rivals_parallel(
    pairs: Pairs, job: Backup, futures: Values, rivals: Indices, count: int
) -> tuple[int, int]:
    changed = read = 0
    for block in prange(BLOCKS):
        first, last = block_range(block, count)
        counts = back_up_rivals(pairs, job, futures, rivals, first, last)
        changed += counts[0]
        read += counts[1]
    return changed, read
