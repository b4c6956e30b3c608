"""Solve x = b + Qx, where Q is a policy's discounted chain, when plain sweeps are too slow.

I − Q is diagonally dominant, so elimination needs no pivoting. Nothing here has to be exact: the
next backup measures whatever error is left.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from bdi_pomdp.common.kernels import kernel
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.pairs import Indices
from bdi_pomdp.solvers.mdp.context import SolveContext, interruptibly
from bdi_pomdp.solvers.mdp.graphs import breadth_first
from bdi_pomdp.solvers.mdp.kernels.products import CsrMatrix

# Elimination may do this many multiplications for each entry of the chain. They vectorise.
_ELIMINATION_BUDGET = 150
_KRYLOV_STEPS = 300


def as_matrix(chain: CsrMatrix) -> sparse.csr_array:
    size = len(chain.first_entry) - 1
    arrays = chain.weight, chain.column.view(np.int32), chain.first_entry.view(np.int32)
    return sparse.csr_array(arrays, shape=(size, size))


def banded_order(chain: CsrMatrix) -> Indices:
    """An order that keeps neighbours close: breadth first from a far end of the chain."""
    matrix = as_matrix(chain).astype(bool)
    graph = (matrix + matrix.T).tocsr()
    order, reached = breadth_first(graph, np.zeros(1, np.uint32))
    return breadth_first(graph, order[reached - 1 : reached])[0]


def solve_banded(chain: CsrMatrix, constant: Values) -> Values | None:
    """By Gaussian elimination, if the entries lie near enough to the diagonal to make it cheap."""
    size = len(constant)
    leftmost, first_upper = np.empty(size, np.int64), np.zeros(size + 1, np.int64)
    _envelope(chain, leftmost, first_upper)
    rows = np.arange(size)
    work = (first_upper[:-1] - first_upper[leftmost] + 8 * (rows - leftmost)).sum(dtype=float)
    if work + 8 * first_upper[-1] > _ELIMINATION_BUDGET * len(chain.weight) + 1e6:
        return None
    solution = constant.copy()
    _eliminate(chain, leftmost, first_upper, np.empty(first_upper[-1]), np.zeros(size), solution)
    return solution


def solve_krylov(
    chain: CsrMatrix,
    constant: Values,
    times_chain: Callable[[Values], Values],
    is_small: Callable[[Values], bool],
    context: SolveContext,
) -> Values | None:
    """By van der Vorst's BiCGSTAB, preconditioned by a Gauss-Seidel sweep, if it converges.

    scipy's version stops on another norm, and its sums depend on the number of BLAS threads.
    """
    order, staying = _downstream_first(chain), as_matrix(chain).diagonal()
    scale = 1 / (1 - staying)

    def step(direction: Values) -> tuple[Values, Values]:
        move = np.zeros_like(direction)
        _relax(chain, order, scale, direction, move)
        context.entries += len(chain.weight)
        return move, move - times_chain(move)

    solution, residual, direction = np.zeros_like(constant), constant.copy(), constant.copy()
    # A shadow with no zeros, since the residual often starts in a few states and then leaves them.
    shadow = np.random.default_rng(0).uniform(0.5, 1.5, len(constant))
    shadow *= np.where(constant < 0, -1, 1)
    agreement = _dot(shadow, residual)
    with np.errstate(all="ignore"):
        for _ in range(_KRYLOV_STEPS):
            move, effect = step(direction)
            length = agreement / _dot(shadow, effect)
            solution += length * move
            residual -= length * effect
            if is_small(residual):
                return solution
            move, second_effect = step(residual)
            damping = _dot(second_effect, residual) / _dot(second_effect, second_effect)
            solution += damping * move
            residual -= damping * second_effect
            if is_small(residual):
                return solution
            previous, agreement = agreement, _dot(shadow, residual)
            if not np.isfinite(agreement) or not context.seconds_left:
                break
            direction -= damping * effect
            direction *= agreement / previous * length / damping
            direction += residual
    return None


def solve_sparse(chain: CsrMatrix, constant: Values, context: SolveContext) -> Values | None:
    """By SuperLU, if time allows. Its factors may fill in, so this is the last resort."""
    from scipy.sparse.linalg import splu

    if not context.seconds_left:
        return None
    system = (sparse.eye_array(len(constant)) - as_matrix(chain)).tocsc()
    try:
        return interruptibly(lambda: splu(system).solve(constant), context.seconds_left)
    except (TimeoutError, RuntimeError, MemoryError):
        return None


def _dot(left: Values, right: Values) -> float:
    return np.einsum("i,i", left, right)


@kernel(_nrt=False)
def _envelope(chain: CsrMatrix, leftmost: np.ndarray, first_upper: np.ndarray) -> None:
    """Each row's first column, and room for what elimination leaves right of its diagonal."""
    rightmost = 0
    for row in range(len(leftmost)):
        left, rightmost = row, max(rightmost, row)
        for entry in range(chain.first_entry[row], chain.first_entry[row + 1]):
            left, rightmost = min(left, chain.column[entry]), max(rightmost, chain.column[entry])
        leftmost[row] = left
        first_upper[row + 1] = first_upper[row] + rightmost - row


@kernel(_nrt=False, fastmath={"contract"})
def _eliminate(
    chain: CsrMatrix,
    leftmost: np.ndarray,
    first_upper: np.ndarray,
    upper: Values,
    work: Values,
    solution: Values,
) -> None:
    """Rewrite each equation as x(i) = c(i) + Σ_{j > i} u(i, j) x(j), then substitute backward.

    `solution` comes in as the constant, and `work` as zeros.
    """
    size = len(solution)
    for row in range(size):
        for entry in range(chain.first_entry[row], chain.first_entry[row + 1]):
            work[chain.column[entry]] += chain.weight[entry]
        total = solution[row]
        for earlier in range(leftmost[row], row):
            weight, work[earlier] = work[earlier], 0.0
            total += weight * solution[earlier]
            first, beyond = np.uint64(first_upper[earlier]), np.uint64(earlier + 1)
            for step in range(np.uint64(first_upper[earlier + 1] - first_upper[earlier])):
                work[beyond + step] += weight * upper[first + step]
        scale, work[row] = 1 / (1 - work[row]), 0.0
        solution[row] = total * scale
        for offset in range(first_upper[row + 1] - first_upper[row]):
            upper[first_upper[row] + offset] = work[row + 1 + offset] * scale
            work[row + 1 + offset] = 0.0
    for row in range(size - 1, -1, -1):
        total = solution[row]
        for offset in range(first_upper[row + 1] - first_upper[row]):
            total += upper[first_upper[row] + offset] * solution[row + 1 + offset]
        solution[row] = total


@kernel()
def _downstream_first(chain: CsrMatrix) -> Indices:
    """An order in which each state, cycles aside, comes after its likeliest successor."""
    size = len(chain.first_entry) - 1
    order, path = np.empty(size, np.uint32), np.empty(size, np.uint32)
    seen = np.zeros(size, np.bool_)
    count = 0
    for start in range(size):
        state, length = start, 0
        while not seen[state]:
            seen[state], path[length] = True, state
            length += 1
            likeliest, heaviest = state, 0.0
            for entry in range(chain.first_entry[state], chain.first_entry[state + 1]):
                if chain.weight[entry] > heaviest and chain.column[entry] != state:
                    likeliest, heaviest = chain.column[entry], chain.weight[entry]
            state = likeliest
        for back in range(length):
            order[count + back] = path[length - 1 - back]
        count += length
    return order


@kernel(_nrt=False, fastmath={"contract"})
def _relax(chain: CsrMatrix, order: Indices, scale: Values, constant: Values, out: Values) -> None:
    """One Gauss-Seidel sweep of x = b + Qx from zeros. `scale` is 1 / (1 − Q(i, i))."""
    for row in order:
        total = constant[row]
        for entry in range(chain.first_entry[row], chain.first_entry[row + 1]):
            total += chain.weight[entry] * out[chain.column[entry]]
        out[row] = total * scale[row]
