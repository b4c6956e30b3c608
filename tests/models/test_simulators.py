"""Models from functions and simulators, against closed forms."""

import dataclasses
import functools
import pickle
import random
import warnings

import numpy as np
import pytest

import bdi_pomdp as bp

pytestmark = pytest.mark.filterwarnings("ignore:.*the model is estimated")

SIDES, DOORS = ["left", "right"], ["listen", "left", "right"]
TIGER = 19.371368


def other(side):
    return SIDES[side == "left"]


def tiger_outcomes(side):
    doors = {
        door: [(0.25, new, seen, -100 if door == side else 10) for new in SIDES for seen in SIDES]
        for door in SIDES
    }
    return {"listen": [(0.85, side, side, -1), (0.15, side, other(side), -1)], **doors}


def tiger_step(side, action, rng):
    if action == "listen":
        return side, side if rng.random() < 0.85 else other(side), -1
    return SIDES[rng.random() < 0.5], SIDES[rng.random() < 0.5], -100 if action == side else 10


def countdown(left, action, rng):
    return left - (rng.random() < 0.5), 1


def estimate(step, starts=(), actions=("go",), discount=0.5, kind=bp.MDP, **options):
    return kind.from_simulator(step, starts or [0], actions, discount, **{"samples": 20} | options)


def near(earnings, value):
    """Within twice the interval's half-width, which is four standard errors."""
    return abs(earnings.mean - value) <= earnings.high - earnings.low + 1e-4


@pytest.mark.parametrize("rows", [[0, 0], [1, 0]])
def test_a_terminal_state_earns_nothing_whatever_its_rows_say(rows):
    model = bp.POMDP([[[0.5, 0.5], rows]], [[[1, 0], rows]], [1, np.nan], 0.9, terminal=1, start=0)
    assert bp.solve(model).lower == pytest.approx(1 / (1 - 0.45), abs=1e-3)


def test_a_terminal_state_needs_no_entries():
    parts = {"a": {"go": {"a": 0.5, "b": 0.5}}, "b": {}}, [[[1], [0]]], {"a": {"go": 1}}, 0.9
    with pytest.raises(bp.InputError, match="list this one in terminal="):
        bp.POMDP(*parts)
    model = bp.POMDP(*parts, terminal="b", start="a")
    assert bp.solve(model).lower == pytest.approx(1 / (1 - 0.45), abs=1e-3)


def test_tiger_from_a_function():
    model = bp.POMDP.from_function(tiger_outcomes, SIDES, 0.95)
    assert (model.n_states, model.samples) == (2, None)
    assert bp.solve(model, tolerance=1e-4).lower == pytest.approx(TIGER, abs=2e-4)
    with pytest.raises(bp.InputError, match="has no simulator"):
        model.evaluate_in_simulator(None)


@pytest.mark.parametrize("seed", range(5))
def test_observations_that_depend_on_the_state_left_keep_their_value(seed):
    random_numbers = np.random.default_rng(seed)
    joint = random_numbers.dirichlet(np.ones(6), (3, 2)).reshape(3, 2, 3, 2)
    rewards = random_numbers.normal(size=(3, 2))

    def successors(s):
        return {
            a: [(joint[s, a, t, o], t, o, rewards[s, a]) for t, o in np.ndindex(3, 2)]
            for a in range(2)
        }

    def value(weights, steps):
        return steps and max(
            weights @ rewards[:, a]
            + 0.9 * sum(value(weights @ joint[:, a, :, o], steps - 1) for o in range(2))
            for a in range(2)
        )

    model = bp.POMDP.from_function(successors, {0: 0.3, 2: 0.7}, 0.9)
    found = bp.solve(model, horizon=4, tolerance=1e-8).lower
    assert found == pytest.approx(value(np.array([0.3, 0, 0.7]), 4))


def test_a_function_s_own_values_can_be_looked_up():
    sights = {(0, 0): None, (0, 1): 0}
    model = bp.POMDP.from_function(lambda s: {(1, 1): [(1, s, sights[s], 0)]}, list(sights), 0.5)
    assert model.update(model.start, (1, 1), 0).tolist() == [0, 1]
    assert model.update((0, 0), (1, 1), None).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("successors", "message"),
    [
        (lambda s: {"a": [(1, s, 0)]}, "next state, observation, reward"),
        (lambda s: {"a": [(0.5, s, 0, 0)]}, "state 0, action 'a' sum to 0.5"),
        (lambda s: {"a": [(-1, s, 0, 0)]}, "probability -1"),
        (lambda s: {"a": []}, "has no outcomes"),
        (lambda s: {s: [(1, 1, 0, 0)]}, "state 0 lacks the action 1"),
        (lambda s: {"a": [(1, s + 1, 0, 0)]}, "limit of 50 states"),
        (lambda s: {}, "no state has an action"),
    ],
)
def test_a_bad_function_is_named(successors, message):
    with pytest.raises(bp.InputError, match=message):
        bp.POMDP.from_function(successors, [0], 0.5, max_states=50)


def test_an_estimate_says_what_it_is_and_what_it_earns():
    with pytest.warns(bp.Note, match="from 6,000 samples, 2,000 of each.*bounds hold for this"):
        model = estimate(countdown, [3], discount=1, terminal=[0], costs=True, samples=2000)
    assert model.samples == 6000
    assert "estimated from 6,000 samples" in repr(model)
    solution = pickle.loads(pickle.dumps(bp.solve(model)))
    assert solution.value(3) == pytest.approx(6, abs=0.3)
    earnings = model.evaluate_in_simulator(solution)
    assert near(earnings, 6)
    # The sum of three geometric waits has variance 6.
    assert earnings.high - earnings.mean == pytest.approx(1.96 * np.sqrt(6 / 1000), rel=0.15)


def test_tiger_from_a_simulator():
    model = bp.POMDP.from_simulator(tiger_step, SIDES, DOORS, 0.75, samples=4000)
    exact = bp.POMDP.from_function(tiger_outcomes, SIDES, 0.75)
    assert (model.n_states, model.samples) == (2, 24_000)
    assert model.observation_probabilities("left", "listen").max() == pytest.approx(0.85, abs=0.02)
    solution, best = bp.solve(model), bp.solve(exact).lower
    for policy in (solution, solution.controller()):
        assert near(model.evaluate_in_simulator(policy, trials=300), best)
    brief = bp.solve(model, horizon=3)
    assert near(model.evaluate_in_simulator(brief), bp.solve(exact, horizon=3).lower)


def test_the_simulator_exposes_a_policy_that_fits_its_samples():
    def gamble(state, action, rng):
        return None, rng.normal(), True

    model = estimate(gamble, actions=50, samples=2)
    solution = bp.solve(model)
    assert solution.value(0) > 1
    assert near(model.evaluate_in_simulator(solution), 0)


def test_a_sampled_observation_may_depend_on_the_state_left():
    def swap(state, action, rng):
        return int(rng.random() < 0.5), state, 0

    model = estimate(swap, [0], kind=bp.POMDP, samples=200)
    belief = model.update(model.start, "go", 0)
    assert model.observation_probabilities(0, "go").tolist() == pytest.approx([1, 0])
    assert model.observation_probabilities(belief, "go") == pytest.approx([0.5, 0.5], abs=0.12)


@pytest.mark.parametrize("draw", [random.random, np.random.random])
def test_one_seed_gives_one_result_and_leaves_the_global_generators_alone(draw):
    def step(state, action):
        return int(draw() < 0.5), draw()

    def run(seed):
        model = estimate(step, lambda: int(draw() < 0.5), seed=seed)
        earnings = model.evaluate_in_simulator(bp.solve(model), trials=3, seed=seed)
        return [*model.start, *model.reward_table().ravel(), *earnings.returns]

    def states():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    before, first = states(), run(1)
    with pytest.raises(ZeroDivisionError) as raised:
        estimate(lambda state, action: draw() / 0)
    assert "at state 0, action 'go'" in raised.value.__notes__[0]
    assert states() == before
    draw()
    assert run(1) == first != run(2)


@dataclasses.dataclass
class Place:
    cells: list


@dataclasses.dataclass(unsafe_hash=True)
class Counter:
    n: int


class Plain:
    n = 0


def bump(cells, at):
    cells[at] += 1
    return cells[at]


@pytest.mark.parametrize(
    ("start", "advance", "name", "key"),
    [
        ([0], lambda s: bump(s, 0), (0,), None),
        (np.zeros((1, 2), int), lambda s: bump(s, (0, 1)), ((0, 0),), None),
        ({"n": 0, "a": {1}}, lambda s: bump(s, "n"), (("a", frozenset({1})), ("n", 0)), None),
        (Place([0]), lambda s: bump(s.cells, 0), ((0,),), None),
        (Counter(0), lambda s: bump(vars(s), "n"), Counter(0), None),
        (Plain(), lambda s: setattr(s, "n", s.n + 1) or s.n, 0, lambda s: s.n),
    ],
)
def test_a_step_may_change_its_state_in_place(start, advance, name, key):
    before = pickle.dumps(start)
    model = estimate(lambda s, a: (s, 1, np.bool_(advance(s) == 3), False, {}), [start], key=key)
    solution = bp.solve(model)
    assert (model.n_states, solution.value(name)) == (4, pytest.approx(1.75))
    assert model.evaluate_in_simulator(solution, trials=2).mean == 1.75
    assert pickle.dumps(start) == before


@pytest.mark.parametrize("kind", [bp.MDP, bp.POMDP])
def test_an_episode_may_end_in_a_state_from_which_others_go_on(kind):
    def step(state, action):
        return state, *["seen"] * (kind is bp.POMDP), 1 + 0.5 * (action == "quit"), action == "quit"

    model = estimate(step, actions={"stay", "quit"}, kind=kind, discount=0.25)
    solution = bp.solve(model)
    assert (solution.lower if kind is bp.POMDP else solution.value(0)) == pytest.approx(1.5, 1e-3)
    assert model.evaluate_in_simulator(solution, trials=2).mean == 1.5


def test_actions_may_depend_on_the_state():
    def step(stake, bet, generator=None):
        stake += bet if generator.random() < 0.4 else -bet
        return stake, stake == 4

    model = estimate(step, [2], lambda s: range(1, min(s, 4 - s) + 1), 0.999, samples=3000)
    solution = bp.solve(model)
    assert (solution.action(2), solution.value(2)) == (2, pytest.approx(0.4, abs=0.03))


def test_a_generator_that_the_user_bound_is_kept():
    own = np.random.default_rng(0)
    model = estimate(functools.partial(lambda s, a, rng: (s, rng is own), rng=own))
    assert model.reward_table().item() == 1


def test_truncation_is_noted_once():
    with warnings.catch_warnings(record=True, action="always") as notes:
        model = estimate(lambda s, a: (s, 1, False, True, {}))
    assert sum("truncated=True" in str(each.message) for each in notes) == 1
    assert model.evaluate_in_simulator(bp.solve(model, horizon=2), trials=2).mean == 1.5


def test_states_that_never_repeat_are_refused_and_a_key_mends_that():
    def drift(x, action, rng):
        return x + 0.2 * rng.random(), 1, x > 3

    def walk(x, action, rng):
        return np.tanh(x + rng.normal()), 0

    with pytest.raises(bp.InputError, match=r"never repeat: 501 of the 501 .* give key="):
        estimate(walk, max_states=500)
    assert estimate(walk, key=round).n_states == 3
    # No single step from the start leaves its cell.
    model = estimate(drift, key=int, discount=1, samples=2000)
    assert list(model.state_names) == [0, 1, 2, 3]
    earnings = model.evaluate_in_simulator(bp.solve(model), trials=100)
    assert earnings.mean == pytest.approx(31.7, abs=1.3)


@pytest.mark.parametrize("starts", [[-1], lambda rng: rng.random()])
def test_states_must_repeat_in_short_episodes_too(starts):
    def step(x, action, rng):
        return (rng.random(), 0) if x < 0 else (None, x, True)

    with pytest.raises(bp.InputError, match=r"never repeat: (50|10,000) of \1 .* give key="):
        estimate(step, starts, samples=50)
    model = estimate(step, starts, samples=50, key=lambda x: x // 0.5)
    assert bp.solve(model).value(1) == pytest.approx(0.75, abs=0.08)


def test_too_many_states_are_refused_until_the_limit_is_raised():
    ring = {"step": lambda s, a: ((s + a) % 30, 0), "actions": 3}
    with pytest.raises(bp.InputError, match=r"are too many: 21 of .* raise max_states"):
        estimate(**ring, max_states=20)
    assert estimate(**ring, max_states=30).n_states == 30


def test_observations_that_never_repeat_are_refused_until_rounded():
    with pytest.raises(bp.InputError, match=r"500 of 500 came only once.*round them"):
        estimate(lambda s, a, rng: (s, rng.random(), 0), kind=bp.POMDP, samples=500)
    model = estimate(lambda s, a, rng: (s, np.round(rng.random(1)), 0), kind=bp.POMDP)
    assert set(model.observation_names) == {"(0.0,)", "(1.0,)"}


def test_a_state_that_the_estimate_lacks_is_counted():
    slips = []

    def step(state, action):
        return ("ditch" if slips else "road"), 1

    model = estimate(step, ["road"])
    slips.append(True)
    earnings = model.evaluate_in_simulator(bp.solve(model), trials=4)
    assert (earnings.mean, earnings.surprises) == (pytest.approx(2, 1e-5), 4)
    assert "of which 4 met" in repr(earnings)


@pytest.mark.parametrize("fault", ["unknown", "impossible"])
def test_a_policy_goes_on_after_an_observation_that_the_estimate_lacks(fault):
    faults = []

    def step(state, action):
        clock, side = state
        if faults and clock == 1 and fault == "impossible":
            side = other(side)
        seen = "static" if faults and clock == 1 and fault == "unknown" else side
        return (clock + 1, side), (clock, seen), float(clock == 2 and action == side), clock == 2

    model = estimate(step, [(0, side) for side in SIDES], SIDES, kind=bp.POMDP)
    solution = bp.solve(model)
    faults.append(fault)
    earnings = model.evaluate_in_simulator(solution, trials=10)
    assert (earnings.mean, earnings.surprises) == (0.25, 10)
    if fault == "unknown":
        assert model.evaluate_in_simulator(solution.controller(), trials=10).surprises == 10


def test_an_endless_trial_needs_steps(monkeypatch):
    monkeypatch.setattr("bdi_pomdp.models.simulator.earnings.LONGEST_EPISODE", 50)
    model = estimate(lambda s, a: (s, 1))
    endless, solution = model.with_discount(1), bp.solve(model)
    with pytest.raises(bp.InputError, match="give steps=N"):
        endless.evaluate_in_simulator(solution)
    assert endless.evaluate_in_simulator(solution, steps=70, trials=2).mean == 70


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": lambda action: 0}, r"step takes \(action\); write it as step\(state, action\)"),
        ({"step": lambda s, a: s}, r"return \(next state, reward\)"),
        ({"step": lambda s, a: (s, 0, 1.0)}, "True or False as terminated"),
        ({"step": lambda s, a: (s, 1.0, False), "kind": bp.POMDP}, "observation, reward"),
        ({"step": lambda s, a: (s, np.nan)}, "gave the reward nan"),
        ({"starts": (0, 1)}, r"write \[state\]"),
        ({"starts": {"x": 3}}, r"if the dict is a state, write \[state\]"),
        ({"starts": [Plain()]}, "two Plain objects are the same.*give key="),
        ({"starts": [[random.Random()]], "key": len}, "holds a random generator"),
        ({"actions": "go"}, "actions must be a list"),
        ({"terminal": [0]}, "no start has an action"),
        ({"samples": 0}, "samples should be a whole number"),
        ({"discount": 95}, "did you mean 0.95"),
    ],
)
def test_a_bad_simulator_is_named(changes, message):
    with pytest.raises(bp.InputError, match=message):
        estimate(**{"step": lambda s, a: (s, 0)} | changes)
