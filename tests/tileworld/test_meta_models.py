import numpy as np
import pytest
from explicit_models import explicit_form

import bdi_pomdp as bp
from bdi_pomdp.compiler.solving import compile_table
from bdi_pomdp.solvers.table import OPERATOR_SOLVERS
from bdi_pomdp.worlds.tileworld.abstraction import state_space
from bdi_pomdp.worlds.tileworld.cost_aware_model import CostAwareModel
from bdi_pomdp.worlds.tileworld.hole_rates import HoleRates
from bdi_pomdp.worlds.tileworld.paper_model import PaperModel
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

WORLDS = [
    {"grid": 4, "dynamism": 80, "planning_cost": 1},
    {"grid": 3, "dynamism": 40, "planning_cost": 0, "determinism": 0.7},
    {"grid": 4, "dynamism": 1, "accessibility": 0.5, "sensing_cost": 1},
]


def cost_aware(settings, **options):
    return CostAwareModel(TileworldSettings(**settings), 0.9, **options)


def action_values(model, values):
    durations = model.duration_table()
    discounts = model.discount ** (np.ones((1, 2)) if durations is None else durations)
    expected = np.stack([model.transition_matrix(action) @ values for action in (0, 1)], axis=1)
    return model.reward_table() + discounts * expected


@pytest.mark.parametrize(
    "build",
    [
        *(lambda settings=settings: cost_aware(settings) for settings in WORLDS),
        lambda: cost_aware({"grid": 3, "dynamism": 60}, symmetric=False),
        lambda: PaperModel(5, 0.9),
        lambda: PaperModel(4, 0.9, symmetric=False),
    ],
)
def test_the_matrix_free_backup_equals_the_explicit_one(build):
    operator = build()
    explicit = explicit_form(operator)
    values = np.random.default_rng(0).random(operator.size)
    expected = action_values(explicit, values)
    out = np.empty_like(values)

    residual = operator.backup(values, out)
    np.testing.assert_allclose(out, expected.max(axis=1), atol=1e-12)
    assert residual[:2] == pytest.approx(((out - values).min(), (out - values).max()))

    policy = operator.greedy(values, 1e-9)
    np.testing.assert_array_equal(policy, expected[:, 1] > expected[:, 0] + 1e-9)
    other = np.where(np.isfinite(expected[:, 0]), 1 - policy, 1).astype(np.uint8)
    operator.fixed(other).backup(values, out)
    np.testing.assert_allclose(out, expected[np.arange(len(out)), other], atol=1e-12)

    _, solution = compile_table(operator, "gauss-seidel", 1e-4)
    exact = bp.solve(explicit, tolerance=1e-10)
    assert abs(solution.values - exact.values).max() <= solution.error_bound + 1e-10


@pytest.mark.parametrize("settings", [*WORLDS, {"grid": 6, "dynamism": 60, "planning_cost": 2}])
@pytest.mark.parametrize("model", ["cost-aware", "paper"])
def test_every_solver_gives_the_same_table(model, settings):
    tables = [bp.compile(model=model, solver=name, **settings) for name in OPERATOR_SOLVERS]
    assert [table.made_by["solver"] for table in tables] == list(OPERATOR_SOLVERS)
    for table in tables:
        assert table.made_by["converged"]
        np.testing.assert_array_equal(table.entries, tables[0].entries)


@pytest.mark.parametrize("grid", [4, 5])
def test_symmetry_changes_no_decision(grid):
    settings = {"grid": grid, "dynamism": 70, "planning_cost": 1, "determinism": 0.9}
    small, whole = (
        compile_table(cost_aware(settings, symmetric=symmetric), "gauss-seidel", 1e-8)[0]
        for symmetric in (True, False)
    )
    states = map(whole.space.state, range(whole.space.size))
    decisions = [small.reconsider(**state) for state in states]
    np.testing.assert_array_equal(decisions, whole.choices().ravel())
    assert 0.1 < np.mean(decisions) < 0.9


def test_threads_change_no_value():
    results = []
    for threads in (1, 2):
        operator = cost_aware({"grid": 13}, threads=threads)
        values = operator.lower_bound()
        for _ in range(3):
            operator.sweep(values)
        results.append(values)
    assert operator._threads == 2
    np.testing.assert_array_equal(*results)


def on_route(closest, agent, intention):
    """The route of section 3.3, walked out: straight moves first, then diagonal ones."""
    x, y = agent
    goal_x, goal_y = intention or agent
    while (x, y) != closest:
        across, down = goal_x - x, goal_y - y
        if across == down == 0:
            return False
        x += np.sign(across) * (abs(across) >= abs(down))
        y += np.sign(down) * (abs(down) >= abs(across))
    return True


@pytest.mark.parametrize(("grid", "discount"), [(4, 0.1), (4, 0.99), (5, None)])
def test_the_paper_table_is_the_rule_of_section_4_2_3(grid, discount):
    table, space = bp.compile(model="paper", grid=grid, discount=discount), state_space(grid, False)
    for state in map(space.state, range(space.size)):
        assert table.reconsider(**state) == (not on_route(**state)), state


def test_the_paper_table_is_the_rule_at_the_paper_s_grid():
    table = bp.compile(model="paper", grid=20)
    expected = np.ones(table.space.shape, np.uint8)
    for part, agent in np.ndindex(expected.shape[:2]):
        state = table.space.state((part * 400 + agent) * 401)
        (x, y), (goal_x, goal_y) = state["agent"], state["intention"] or state["agent"]
        across, down = goal_x - x, goal_y - y
        # Counted back from the goal, a route is diagonal until one coordinate is used up.
        for back in range(max(abs(across), abs(down)) + 1):
            cell_x = goal_x - np.sign(across) * min(back, abs(across))
            cell_y = goal_y - np.sign(down) * min(back, abs(down))
            expected[part, agent, cell_x * 20 + cell_y] = 0
    np.testing.assert_array_equal(table.choices(), expected)


def test_dear_planning_makes_the_table_bolder():
    state = {"closest": (3, 5), "agent": (0, 0), "intention": (7, 0)}
    free, dear = (bp.compile(grid=8, dynamism=60, planning_cost=cost) for cost in (0, 4))
    assert free.reconsider(**state)
    assert not dear.reconsider(**state)
    for table in (free, dear):
        assert table.reconsider(closest=(3, 5), agent=(0, 0), intention=None)
        assert not table.reconsider(closest=(7, 0), agent=(0, 0), intention=(7, 0))


def test_hole_rates_reach_their_limits():
    overrun = HoleRates(TileworldSettings(dynamism=80, planning_cost=10**6))
    assert overrun.waiting == pytest.approx(600 / 150, rel=1e-3)
    assert overrun.vanishing == pytest.approx(80 / 600, rel=1e-3)
    idle = HoleRates(TileworldSettings(dynamism=1, planning_cost=0))
    assert idle.vanishing < 1e-9
    assert idle.trip == pytest.approx(9.3, abs=0.15)


@pytest.mark.parametrize(
    "settings",
    [
        {"dynamism": 10**6},
        {"planning_cost": 10**6},
        {"accessibility": 0},
        {"determinism": 0},
        {"life": 1, "gestation": 1},
        {"life": 10**9, "gestation": 1},
        {"life": 10**9, "gestation": 10**9, "dynamism": 1},
    ],
)
def test_extreme_worlds_still_compile(settings):
    assert bp.compile(grid=2, **settings).made_by["converged"]
