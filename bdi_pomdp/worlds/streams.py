"""Random streams in which any draw can be had by its number (SplitMix64, Steele et al. 2014).

A fast trial lasts microseconds, less than numpy takes to seed a generator. Numbered draws also
give every agent the same slip at the same step, which sharpens paired comparisons.
"""

START, HOLES, SLIPS, NOISE = range(4)

INCREMENT = 0x9E3779B97F4A7C15
MULTIPLIERS = 0xBF58476D1CE4E5B9, 0x94D049BB133111EB
_WORD = 2**64 - 1


def scramble(key: int, number: int) -> int:
    """Output `number` of the generator that is seeded with `key`."""
    bits = (key + (number + 1) * INCREMENT) & _WORD
    bits = (bits ^ bits >> 30) * MULTIPLIERS[0] & _WORD
    bits = (bits ^ bits >> 27) * MULTIPLIERS[1] & _WORD
    return bits ^ bits >> 31


def uniform(key: int, number: int) -> float:
    """A number in [0, 1)."""
    return (scramble(key, number) >> 11) * 2.0**-53


def pick(low: int, high: int, chance: float) -> int:
    """The whole number from low to high that a uniform number picks."""
    return low + int(chance * (high - low + 1))


def pick_cell(grid: int, chance: float) -> tuple[int, int]:
    number = int(chance * grid * grid)
    return number // grid, number % grid
