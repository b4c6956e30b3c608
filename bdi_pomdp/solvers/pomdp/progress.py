"""The solvers' clock as a POMDP solve uses it: to report its bounds, and while it sets up."""

from collections.abc import Callable

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import available_memory
from bdi_pomdp.common.progress import Progress
from bdi_pomdp.solvers.clock import Clock

MEMORY = "it reached its memory limit"
STALLED = "the bounds stopped moving"

# The work between looks at the clock, in entries read or multiply-adds.
STRIDE = 10**7


def memory_limit() -> int:
    """Bytes that a solver's arrays may take. Growing them, and the answer, need twice as much."""
    return available_memory() // 3


class POMDPClock(Clock):
    """`costs` says that the model's values are costs. `rounding(value)` is a bound's own error."""

    def __init__(
        self,
        time_limit: float | None = None,
        progress: Callable[[Progress], object] | None = None,
        costs: bool = False,
        rounding: Callable[[float], float] = lambda value: 0.0,
    ) -> None:
        super().__init__(time_limit, progress)
        self._costs, self._rounding, self._work = costs, rounding, 0

    def spend(self, work: int) -> None:
        """Count work that has no partial answer, and raise `Stopped` if it must end.

        The first stride is always granted, so a small model is set up whatever the limit.
        """
        self._work += work
        if self._work >= STRIDE:
            self.check()

    def bounds(self, lower: float, upper: float) -> tuple[float, float]:
        """Bounds on reward in the model's own sense.

        Bounds that rounding has crossed change places, so that their gap still shows that error.
        """
        if not lower - upper <= self._rounding(lower):
            raise InputError(
                f"the solver's bounds on the reward contradict each other ({lower:.12g} is above "
                f"{upper:.12g}), so neither can be trusted; check that the model was not changed "
                "after it was made, and that `pip check` finds no outdated package"
            )
        lower, upper = sorted((float(lower), float(upper)))
        return (0.0 - upper, 0.0 - lower) if self._costs else (lower, upper)

    def report(self, lower: float, upper: float, iterations: int, vectors: int) -> None:
        """Pass bounds on reward to the user's callback."""
        if self._progress is not None:
            lower, upper = self.bounds(lower, upper)
            try:
                self.tell(Progress(self.seconds, iterations, upper - lower, lower, upper, vectors))
            except KeyboardInterrupt:
                self.interrupted.set()
