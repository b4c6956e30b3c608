import pandas as pd
import pytest

import bdi_pomdp as bp


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.csv"


@pytest.fixture
def logging(log):
    """A trigger that logs without exploring, and a function that closes it and reads the rows."""

    def make(**arguments):
        trigger = bp.Trigger(log=log, **{"exploration": 0, **arguments})
        return trigger, lambda: trigger.close() or pd.read_csv(log)

    return make


@pytest.fixture(scope="session")
def when_stale(root):
    """A policy that deliberates exactly when `stale` is true."""
    return bp.load_policy(root / "tests" / "fixtures" / "with-reference-1.npz")
