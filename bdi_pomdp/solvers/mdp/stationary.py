"""Where a Markov chain spends its steps in the long run."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Choices, Values

# Elimination may do this many multiplications, and so many more for each entry of the chain.
_ELIMINATION_BUDGET, _BUDGET_PER_ENTRY = 10**9, 200
_MAX_BAND_CELLS = 5 * 10**7
_POWER_STEPS = 1000
# Of πP − π, in the 1-norm.
_RESIDUAL = 1e-13


def recurrent_classes(chain: sparse.csr_array) -> tuple[Choices, int]:
    """Each state's class, or -1 for a transient one, and the number of classes."""
    count, component = csgraph.connected_components(chain, connection="strong")
    sources = np.repeat(component, np.diff(chain.indptr))
    closed = np.ones(count, bool)
    closed[sources[sources != component[chain.indices]]] = False
    return np.where(closed, np.cumsum(closed) - 1, -1)[component], int(closed.sum())


def class_chances(chain: sparse.csr_array, classes: Choices, start: Values) -> Values:
    """The chance of ending in each recurrent class."""
    passing, mass = np.flatnonzero(classes < 0), start.copy()
    onward = chain[passing].T.tocsr()
    for _ in range(_POWER_STEPS):
        if (left := mass[passing]).sum() < _RESIDUAL**2:
            break
        mass[passing] = 0.0
        mass += onward @ left
    else:
        visits = splu(_generator(chain)[passing][:, passing].T.tocsc()).solve(mass[passing])
        mass += onward @ visits
    chances = np.bincount(classes[classes >= 0], mass[classes >= 0])
    return chances / chances.sum()


def stationary(chain: sparse.csr_array) -> Values:
    """The one distribution π with πP = π, of an irreducible chain.

    Elimination keeps the digits of even the smallest entry, so it is used wherever the chain's
    band is narrow enough. A wide chain usually mixes fast, and yields to power iteration.
    """
    size = chain.shape[0]
    cells = chain.tocoo()
    # The user's own numbering often gives a narrower band than Cuthill and McKee's.
    order = csgraph.reverse_cuthill_mckee((chain + chain.T).tocsr(), symmetric_mode=True)
    places = np.arange(size), np.argsort(order)
    bands = [int(np.abs(each[cells.row] - each[cells.col]).max()) for each in places]
    band, place = min(bands), places[np.argmin(bands)]
    budget = _ELIMINATION_BUDGET + _BUDGET_PER_ENTRY * chain.nnz
    if size * band**2 <= budget and size * band <= _MAX_BAND_CELLS:
        banded = np.zeros((size, 2 * band + 1))
        banded[place[cells.row], place[cells.col] - place[cells.row] + band] = cells.data
        shares = _eliminate(banded, band)[place]
        if np.isfinite(shares).all():
            return shares / shares.sum()

    backward, shares = chain.T.tocsr(), np.full(size, 1 / size)
    for _ in range(_POWER_STEPS):
        change = backward @ shares - shares
        if np.abs(change).sum() <= _RESIDUAL / 100:
            return shares
        shares += 0.8 * change  # Less than a whole step, so that a periodic chain settles too.

    # The likeliest state's share is fixed at 1, so that no other overflows.
    others = np.delete(np.arange(size), anchor := int(shares.argmax()))
    system = _generator(chain)[others][:, others].T.tocsc()
    shares[others], shares[anchor] = splu(system).solve(chain[[anchor]].toarray()[0, others]), 1.0
    shares = shares.clip(min=0) / shares.clip(min=0).sum()
    if not np.abs(backward @ shares - shares).sum() <= 1e4 * _RESIDUAL:
        raise InputError("the chain is too close to falling apart for its distribution to be found")
    return shares


def _generator(chain: sparse.csr_array) -> sparse.csr_array:
    """I − P, with each diagonal entry as the sum of the others, which does not cancel."""
    moves = chain - sparse.diags_array(chain.diagonal())
    return (sparse.diags_array(moves.sum(axis=1)) - moves).tocsr()


@kernel(fastmath={"contract", "reassoc"})
def _eliminate(banded: Values, band: int) -> Values:
    """The elimination of Grassmann, Taksar and Heyman, which never subtracts.

    P(i, j) is `banded[i, j - i + band]`. Returns a multiple of π.
    """
    (size, width), cells = banded.shape, banded.ravel()
    leaving = np.empty(size)
    for last in range(size - 1, 0, -1):
        first = max(0, last - band)
        while first < last - 1 and banded[last, first - last + band] == 0:
            first += 1
        # Unsigned indices let the loops over a row vectorise.
        count, onward = np.uint64(last - first), np.uint64(last * (width - 1) + first + band)
        total = 0.0
        for step in range(count):
            total += cells[onward + step]
        leaving[last] = total
        for state in range(max(0, last - band), last):
            weight = banded[state, last - state + band]
            if weight != 0:
                row, share = np.uint64(state * (width - 1) + first + band), weight / total
                for step in range(count):
                    cells[row + step] += share * cells[onward + step]
    shares = np.ones(size)
    for last in range(1, size):
        inflow = 0.0
        for state in range(max(0, last - band), last):
            inflow += shares[state] * banded[state, last - state + band]
        shares[last] = inflow / leaving[last]
        if shares[last] > 1e150:
            for state in range(last + 1):
                shares[state] /= shares[last]
    return shares
