"""Read a strategy's answer. Mere truth would turn the word "act" into deliberating."""

import warnings

import numpy as np

from bdi_pomdp.common.errors import InputError, Note
from bdi_pomdp.policies.base import META_ACTIONS


def as_choice(answer: object) -> bool:
    """Whether to deliberate: a boolean, 0 or 1, or the word "act" or "deliberate"."""
    if answer is True or answer is False:
        return answer
    if isinstance(answer, np.generic | np.ndarray) and answer.size == 1:
        answer = answer.item()
    if isinstance(answer, str) and (word := answer.strip().casefold()) in META_ACTIONS:
        return word == "deliberate"
    if isinstance(answer, int | float) and answer in (0, 1):
        return bool(answer)
    # These two are idioms, as in `return not plan or count`, but may also be slips.
    if answer is None or (isinstance(answer, int) and answer > 1):
        what = "a count above 1" if answer else "None"
        cause = f"a strategy answered {what}, which is taken as {META_ACTIONS[bool(answer)]!r}"
        warnings.warn(Note(cause, remedies=["return True or False"]), stacklevel=1)
        return bool(answer)
    raise InputError(
        f"a strategy answered {answer!r:.60}, which is no choice; "
        'return True or "deliberate", or False or "act"'
    )
