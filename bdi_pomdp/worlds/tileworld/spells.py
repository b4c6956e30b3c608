"""The world's clock: stretches of a trial in each of which a step lasts the same number of ticks.

Kernels compile these functions as they are.
"""

from typing import NamedTuple

# The number of the random stream that draws each spell's dynamism.
PACES = 4


class Spell(NamedTuple):
    dynamism: int
    start: int
    end: int
    """Its first step, and the one after its last."""
    first_tick: int
    end_tick: int


def spell_from(step: int, tick: int, dynamism: int, length: int, ticks: int) -> Spell:
    """It lasts until the next multiple of `length` ticks, or with no length to the trial's end."""
    until = min((tick // length + 1) * length, ticks) if length else ticks
    steps = -(-(until - tick) // dynamism)
    return Spell(dynamism, step, step + steps, tick, tick + steps * dynamism)


def next_spell(last: Spell, span: tuple[int, int], length: int, ticks: int, chance: float) -> Spell:
    """Its dynamism is log-uniform on the span, so that a doubling is as likely as a halving."""
    dynamism = int(span[0] * (span[1] / span[0]) ** chance + 0.5)
    return spell_from(last.end, last.end_tick, dynamism, length, ticks)
