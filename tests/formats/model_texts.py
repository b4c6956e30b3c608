"""Model files for tests, and a comparison of models."""

import numpy as np

HEADER = """\
discount: 0.9
values: reward
states: left right
actions: listen open
observations: quiet loud
"""
BODY = """\
T: listen identity
T: open
0.5 0.5
0.25 0.75
O: listen : left 0.85 0.15
O: listen : right : quiet 0.15
O: listen : right : loud 0.85
O: open uniform
R: listen : * : * : * -1
R: open : left : * : * 10
R: open : right : * : * -100
"""
DOORS = HEADER + BODY


def dense(matrices):
    return np.array([matrix.toarray() for matrix in matrices])


def transitions(model):
    return dense(model.transition_matrix(action) for action in model.action_names)


def assert_same(first, second, names=True):
    assert type(first) is type(second)
    assert (first.discount, first.costs) == (second.discount, second.costs)
    assert (first.start is None) == (second.start is None)
    if first.start is not None:
        np.testing.assert_allclose(first.start, second.start, rtol=1e-14)
    np.testing.assert_array_equal(first.reward_table(), second.reward_table())
    for one, other in zip(first.action_names, second.action_names, strict=True):
        assert abs(first.transition_matrix(one) - second.transition_matrix(other)).max() < 1e-15
    pairs = zip(
        getattr(first, "observations", ()), getattr(second, "observations", ()), strict=True
    )
    assert all((one != other).nnz == 0 for one, other in pairs)
    for kind in ("state_names", "action_names", "observation_names") if names else ():
        assert list(getattr(first, kind, ())) == list(getattr(second, kind, ()))
