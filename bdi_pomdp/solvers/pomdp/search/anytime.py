"""The anytime search: a lower and an upper bound that work side by side, in rounds.

In a round, the upper half runs trials against a snapshot of the lower bound, while the lower half
retraces the last round's trials and simulates its own. Rounds are measured in counted work, never
in time, and the halves write to nothing that the other reads. So they can run on two threads, and
give the same answer on one.
"""

from concurrent.futures import ThreadPoolExecutor

from bdi_pomdp.solvers.pomdp.progress import MEMORY, STALLED, POMDPClock, memory_limit
from bdi_pomdp.solvers.pomdp.raw_solution import POMDPRequest, RawSolution
from bdi_pomdp.solvers.pomdp.relaxations import qmdp_values
from bdi_pomdp.solvers.pomdp.search.searchers import LowerSearcher, UpperSearcher, size_in_bytes
from bdi_pomdp.solvers.pomdp.search.space import SearchResult, SearchSpace, solve_by_points
from bdi_pomdp.solvers.pomdp.vector_index import snapshot

# A unit of work is roughly a nanosecond's worth. Rounds lengthen with the work done so far.
_SHORTEST_ROUND, _LONGEST_ROUND = 50_000, 10**7
_WORTH_A_THREAD = 300_000
_LEAST_SHARE = 0.25


def solve_search(request: POMDPRequest, clock: POMDPClock) -> RawSolution:
    """Close the gap at the start to the tolerance, or stop with valid bounds."""
    return solve_by_points(request, clock, qmdp_values, _search)


def _search(space: SearchSpace, request: POMDPRequest, clock: POMDPClock) -> SearchResult:
    lower, upper = LowerSearcher(space, request.seed), UpperSearcher(space)
    schedule, stopped, limit = WorkSchedule(), None, memory_limit()
    with ThreadPoolExecutor(1) as helper:
        while True:
            backups = lower.count("backups") + upper.count("backups")
            clock.report(lower.value, upper.value, backups, lower.active)
            if upper.value - lower.value <= request.tolerance:
                break
            full = size_in_bytes((lower.data, upper.data)) > limit
            stalled = schedule.stalled(lower.count("changes") + upper.count("changes"))
            if stopped := clock.stopped or (MEMORY if full else STALLED if stalled else None):
                break
            _round(lower, upper, schedule, helper if request.threads > 1 else None)
            if lower.prune(clock):
                upper.forget_lower_bound()
    return SearchResult(lower.best_plans(), upper.value, backups, stopped, tidy=not stopped)


class WorkSchedule:
    """Decides how much work each half gets: less for the one whose bound has stopped moving."""

    def __init__(self) -> None:
        self._history: list[tuple[float, float]] = []
        self._work = self._changes = self._quiet_since = 0

    def amounts(self, lower: float, upper: float) -> tuple[int, int]:
        """The work of the next round, for the lower half and for the upper."""
        self._history.append((lower, upper))
        amount = min(_SHORTEST_ROUND + self._work // 16, _LONGEST_ROUND)
        self._work += amount
        earlier = self._history[max(len(self._history) // 2, len(self._history) - 40)]
        moves = lower - earlier[0], earlier[1] - upper
        shares = (min(1.0, 8 * move / max(moves)) if max(moves) > 0 else 1.0 for move in moves)
        first, second = (int(amount * max(share, _LEAST_SHARE)) for share in shares)
        return first, second

    def stalled(self, changes: int) -> bool:
        """Whether neither bound has moved at any belief for many rounds, given a count of moves."""
        if changes != self._changes:
            self._changes, self._quiet_since = changes, len(self._history)
        return len(self._history) - self._quiet_since > 100


def _round(
    lower: LowerSearcher,
    upper: UpperSearcher,
    schedule: WorkSchedule,
    helper: ThreadPoolExecutor | None,
) -> None:
    lower.make_room()
    upper.make_room()
    lower_work, upper_work = schedule.amounts(lower.value, upper.value)
    known = lower.data.plans, snapshot(lower.data.vectors), lower.value
    if helper is None or min(lower_work, upper_work) < _WORTH_A_THREAD:
        descents = upper.work(upper_work, *known)
        lower.work(lower_work)
    else:
        pending = helper.submit(upper.work, upper_work, *known)
        lower.work(lower_work)
        descents = pending.result()
    lower.retrace(descents)
