"""Where a model's states lie among all joint values, which SARSOP's policies are written over."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.models.factored.factors import Numbers

_KEY = "state_layout"


class StateLayout(NamedTuple):
    """State i has the observed and the hidden value `divmod(codes[i], hidden)`."""

    observed: int
    hidden: int
    codes: Numbers

    @classmethod
    def whole(cls, observed: int, hidden: int) -> "StateLayout":
        return cls(observed, hidden, np.arange(observed * hidden))

    @classmethod
    def recorded(cls, made_by: Mapping[str, object], states: int) -> "StateLayout":
        """The layout in a policy's record. A policy without one is for a flat model."""
        match made_by.get(_KEY):
            case None:
                return cls.whole(1, states)
            case {"observed": int(observed), "hidden": int(hidden), "runs": [*runs]} if (
                sum(last - first for first, last in runs) == states
            ):
                return cls(observed, hidden, np.concatenate([np.arange(*run) for run in runs]))
        raise InputError(f"the policy's {_KEY} does not fit its vectors; solve the model again")

    def record(self) -> dict[str, object]:
        """What to add to a policy's `made_by`. Codes are kept as runs, which are few."""
        if self.observed == 1 and self.hidden == len(self.codes):
            return {}
        ends = np.flatnonzero(np.diff(self.codes, append=-1) != 1)
        runs = np.column_stack([self.codes[np.append(0, ends[:-1] + 1)], self.codes[ends] + 1])
        return {_KEY: {"observed": self.observed, "hidden": self.hidden, "runs": runs.tolist()}}
