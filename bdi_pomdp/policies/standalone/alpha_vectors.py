"""A POMDP policy as alpha vectors, exported by bdi-pomdp. It needs only the standard library.

Call `action` with a belief: a probability for each state.
"""

from typing import Any

POLICY: Any = {}


def action(belief: Any, steps_left: Any = None) -> Any:
    """The name of the action to take. Over a finite horizon, `steps_left` defaults to all."""
    vectors, steps = POLICY["vectors"], POLICY["steps_left"]
    if len(belief) != len(vectors[0]):
        raise ValueError(f"a belief needs {len(vectors[0])} probabilities, not {len(belief)}")
    usable: Any = range(len(vectors))
    if steps is not None:
        wanted = max(steps) if steps_left is None else steps_left
        usable = [number for number in usable if steps[number] == wanted]
        if not usable:
            raise ValueError(f"steps_left must be from 1 to {max(steps)}, not {steps_left!r}")
    support = [(state, chance) for state, chance in enumerate(belief) if chance]
    best = max(usable, key=lambda each: sum(vectors[each][s] * chance for s, chance in support))
    return POLICY["actions"][POLICY["vector_actions"][best]]
