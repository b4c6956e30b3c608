"""What a policy earns in the real simulator."""

import itertools
from dataclasses import dataclass

import numpy as np

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.operator import Values
from bdi_pomdp.models.simulation import long_enough
from bdi_pomdp.models.simulator.calls import borrowed_randomness, reseed
from bdi_pomdp.models.simulator.estimating import Origin
from bdi_pomdp.models.simulator.following import Follower

LONGEST_EPISODE = 100_000
_STREAM = 1


@dataclass(frozen=True, eq=False)
class Earnings:
    """A policy's discounted return, or cost, in the simulator from which a model was estimated.

    Attributes:
        mean: over the trials.
        low, high: Student's 95% interval for the mean.
        returns: each trial's.
        surprises: the number of trials that met a state or an observation which the estimate
            holds impossible.

    Example:
        >>> import bdi_pomdp as bp
        >>> model = bp.MDP.from_simulator(lambda n, action: (n - 1, 1, n == 1), [3], ["go"])
        >>> model.evaluate_in_simulator(bp.solve(model), trials=10)
        <3 in the simulator (95% interval 3 to 3, 10 trials)>
    """

    mean: float
    low: float
    high: float
    returns: Values
    surprises: int

    def __repr__(self) -> str:
        return f"<{self}>"

    def __str__(self) -> str:
        surprises = f", of which {self.surprises:,} met what the estimate holds impossible"
        return (
            f"{self.mean:.4g} in the simulator (95% interval {self.low:.4g} to {self.high:.4g}, "
            f"{len(self.returns):,} trials{surprises * bool(self.surprises)})"
        )


def measure(
    origin: Origin, follower: Follower, discount: float, trials: int, steps: int | None, seed: int
) -> Earnings:
    from scipy import special  # Slow to import, and every model loads this file.

    trials, seed = whole_number("trials", trials, 2), whole_number("seed", seed, 0)
    require_memory(8 * trials, f"simulating {trials:,} trials", "ask for fewer")
    if steps is not None:
        steps = whole_number("steps", steps, most=follower.horizon)
    elif follower.horizon or discount < 1:
        steps = follower.horizon or long_enough(discount)
    returns, surprises = np.zeros(trials), 0
    with borrowed_randomness():
        for trial in range(trials):
            # A seed for each trial lets two policies be compared trial by trial.
            generator = reseed(seed, _STREAM, trial)
            returns[trial], surprised = _trial(origin, follower, discount, steps, generator)
            surprises += surprised
    mean = float(returns.mean())
    margin = float(special.stdtrit(trials - 1, 0.975) * returns.std(ddof=1) / np.sqrt(trials))
    return Earnings(mean, mean - margin, mean + margin, returns, surprises)


def _trial(
    origin: Origin,
    follower: Follower,
    discount: float,
    steps: int | None,
    generator: np.random.Generator,
) -> tuple[float, bool]:
    simulator, total, surprised = origin.simulator, 0.0, False
    state, last = simulator.start(generator), None
    follower.reset()
    for step in itertools.count() if steps is None else range(steps):
        if simulator.is_terminal(state) or not (actions := simulator.actions(state)):
            break
        if steps is None and step == LONGEST_EPISODE:
            raise InputError(
                f"a trial has not ended after {step:,} steps, and the discount is 1",
                remedies=[Give("steps", "N")],
            )
        if last is not None:
            surprised |= not follower.observe(last.observation)
        number = follower.choose(state, step)
        if number is not None and origin.actions[number] in actions:
            action = actions[origin.actions[number]]
        else:
            action, surprised = list(actions.values())[generator.integers(len(actions))], True
        last = simulator.step(state, action, generator)
        state, total = last.state, total + discount**step * last.reward
        if last.terminated:
            break
    return total, surprised
