"""Tell probabilities that miss 1 by rounding from those that are wrong."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.formats.words import Positions
from bdi_pomdp.models.pomdp import FLOATING_POINT

# A sum this near 1 is rescaled without a note. Up to MAX_ROUNDING it is rescaled with one, provided
# that rounding to the digits written can explain it.
SLIGHT_ROUNDING = 1e-4
MAX_ROUNDING = 0.025


def renormalise(
    probabilities: NDArray[np.float64], bounds: Positions, describe: Callable[[int], str]
) -> NDArray[np.float64]:
    """Scale each row, `probabilities[bounds[row]:bounds[row + 1]]`, to sum to 1.

    `describe(row)` begins the message about a row, with the file and the line.
    """
    lengths = np.diff(bounds)
    if not lengths.all():
        raise InputError(f"{describe(int(lengths.argmin()))} sum to 0; make them sum to 1")
    with np.errstate(over="ignore"):
        sums = np.add.reduceat(probabilities, bounds[:-1])
    misses = np.abs(sums - 1)
    if (doubtful := misses > SLIGHT_ROUNDING * (1 + 1e-6)).any():
        wrong = doubtful & (misses > _rounding_error(probabilities, bounds) * (1 - 1e-6))
        row = int((wrong if wrong.any() else doubtful).argmax())
        if wrong.any():
            raise InputError(f"{describe(row)} sum to {sums[row]:.8g}; make them sum to 1")
        others = f", like {doubtful.sum() - 1:,} more rows," if doubtful.sum() > 1 else ""
        warnings.warn(
            f"{describe(row)} sum to {sums[row]:.8g}, and{others} were taken as rounded and "
            "scaled to 1",
            Note,
            2,
        )
    return probabilities / np.repeat(np.where(misses > FLOATING_POINT, sums, 1), lengths)


def _rounding_error(probabilities: NDArray[np.float64], bounds: Positions) -> NDArray[np.float64]:
    """Half a unit of the row's last decimal place, for each of its numbers."""
    unit = np.zeros(len(bounds) - 1)
    for places in range(6, 1, -1):
        scaled = probabilities.clip(max=2) * 10**places
        whole = np.abs(scaled - scaled.round()) < 1e-6
        unit[np.logical_and.reduceat(whole, bounds[:-1])] = 10.0**-places
    return np.minimum(np.diff(bounds) * unit / 2, MAX_ROUNDING)
