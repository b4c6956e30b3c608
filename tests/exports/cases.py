"""Policies of every kind, and questions to put to them."""

import itertools
import math
from pathlib import Path

import numpy as np

import bdi_pomdp as bp
from bdi_pomdp.policies import tree
from bdi_pomdp.policies.age_table import AgeTable, Layer
from bdi_pomdp.policies.alpha_vectors import AlphaVectors, Masked
from bdi_pomdp.policies.base import META_ACTIONS
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.policies.features import Binned, Category, Count, GridCell
from bdi_pomdp.policies.pace import Arrivals
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table

ROOT = Path(__file__).parents[2]
SAMPLE = 3000
AWKWARD = [
    *(
        "class",
        "NAN",
        "errno",
        "assert",
        "a b",
        "a-b",
        "a_b",
        "a__b",
        "_Reserved",
        "2nd",
        "defined",
    ),
    *(
        '"); }',
        "*/ x /*",
        "ends\\",
        "??/",
        "\\u000a x",
        "\\\\u0022",
        "line\nend\r",
        "nul\0",
        "\ud800",
    ),
    *("距离", "größe", "😀", "\u202egnp", "Features", "detail", "std", "Double", "java", "SIGINT"),
    *("{{ 7 }}", "%s", "x" * 70_000, "f", "i0", " "),
]


def random_table(features, actions=META_ACTIONS, **options):
    space = StateSpace(features)
    choices = np.random.default_rng(0).integers(len(actions), size=space.size)
    return Table.from_choices(space, actions, choices, **options)


def branch(feature, test, value, then, otherwise):
    return {"feature": feature, test: value, "then": then, "else": otherwise}


def courier():
    space = StateSpace(
        [
            Category("blocked", [False, True]),
            Category("road", [None, "mud", "tar"]),
            Binned("distance", [-1e308, -0.0, 2, 4.5, 1e308]),
        ]
    )
    near = branch("distance", "below", 4.5, branch("road", "is", "mud", 0, 1), 0)
    rule = branch("blocked", "is", True, near, branch("road", "is", None, 1, 0))
    made_by = {"exact_tree": True, "world": "courier"}
    inputs = ["wind", *space.names]
    choices = tree.answers(rule, space)
    return Table.from_choices(space, META_ACTIONS, choices, made_by, fallback=rule, inputs=inputs)


def uneven_ages():
    layers = [Layer(5, 4, 2.5, 3, 0.5, 1, 3)]
    entries = np.random.default_rng(0).bytes(math.prod(layers[0].shape) // 8)
    return AgeTable(11, Arrivals(100, 2, 240), layers, np.frombuffer(entries, np.uint8))


def policies():
    """By the name of the file, which for some is no identifier."""
    dice = np.random.default_rng(0)
    stored = (
        "learned-1",
        "tileworld-1",
        "table-1",
        "age-table-1",
        "controller-1",
        "alpha-vectors-1",
    )
    shipped = ("paper", "age-aware-dynamism20-cost4", "monitor-noise0.2")
    groups = [(np.array([0, 2]), dice.normal(size=(9, 2))), (np.arange(1, 4), dice.random((9, 3)))]
    mixed = [0, 1, 2.5, "many", "7", "inf", 2**60, 2**60 + 1, None]
    return {
        **{name: bp.load_policy(ROOT / f"tests/fixtures/{name}.npz") for name in stored},
        **{name: bp.load_policy(ROOT / f"compiled_policies/{name}.npz") for name in shipped},
        "Courier": courier(),
        "time": random_table([Category("level", mixed), Category("lit", ["no", "yes"])]),
        "Cell": random_table(
            [Category("lit", [True, False, None]), Category("seen", [False]), Count("n", 3)],
            fallback=branch("seen", "is", True, branch("n", "is", 1, 1, 0), 0),
        ),
        "Features": random_table([Category("text", ["", None])], fallback=1),
        "class": random_table([], inputs=[]),
        "Schedule": random_table([Count("step", 40), Count("state", 500)], range(300)),
        "Named": random_table([Category("state", [f"s{n}" for n in range(3000)])], "abc"),
        "Cells": random_table([GridCell("at", 3), GridCell("to", 2, True), Binned("x", [])]),
        "Ages": uneven_ages(),
        "9 方": random_table(
            [Category("value\\", AWKWARD), *(Category(name, [False]) for name in AWKWARD)],
            AWKWARD,
            made_by={"verdict": "\n".join(AWKWARD[::-1]), "settings": dict.fromkeys(AWKWARD, 1)},
        ),
        "Numbered": Controller("ab", [2, "x", 0], [1, 0], [[0, 1, 1], [1, 0, 0]], start=1),
        "Horizon": AlphaVectors(
            "abc",
            Masked(groups, 4, -2.0),
            [0, 1, 2] * 6,
            costs=True,
            steps_left=[1, 2] * 9,
        ),
    }


def values_of(feature):
    """Every value, each edge and its neighbours, and some that the feature cannot take."""
    if isinstance(feature, Binned):
        near = [math.nextafter(edge, side) for edge in feature.edges for side in (-1e309, 1e309)]
        return [*feature.edges, *near, -0.0, math.inf, -math.inf, math.nan]
    if isinstance(feature, Count):
        return range(-1, feature.size + 1)
    if isinstance(feature, GridCell):
        cells = itertools.product(range(feature.grid), repeat=2)
        return [*cells, None, (-1, 0), (0, feature.grid)]
    if all(isinstance(value, bool) for value in feature.values):
        return [False] if feature.name in AWKWARD else [False, True]
    others = ["new", "", None, math.nan, math.inf, True, False, 0, 1, 7, "YES", "true", "2.5"]
    return [*feature.values, *others, f" {feature.values[-1]}\t"]


def combinations(columns):
    """All, or a sample if they are many."""
    if math.prod(map(len, columns)) <= SAMPLE:
        return list(itertools.product(*columns))
    dice = np.random.default_rng(0)
    drawn = ([each[at] for at in dice.integers(len(each), size=SAMPLE)] for each in columns)
    return list(zip(*drawn, strict=True))


def questions(policy):
    """Pairs of a method's name and its arguments."""
    if isinstance(policy, Table):
        tested = dict(zip(policy.space.names, policy.space.features, strict=True))
        columns = [values_of(tested[n]) if n in tested else ["unread"] for n in policy.features]
        asked = combinations(columns)
        if policy.space.size <= SAMPLE:
            states = map(policy.space.state, range(policy.space.size))
            asked += [[state.get(name) for name in policy.features] for state in states]
        return [("table", each) for each in asked]
    if isinstance(policy, AgeTable):
        return list(_age_questions(policy))
    if isinstance(policy, Controller):
        seen = [*policy.observations, *range(-1, len(policy.observations) + 1), "new"]
        return [("step", each) for each in combinations([range(-1, policy.nodes + 1), seen])]
    size = policy.state_count
    beliefs = [*np.random.default_rng(0).dirichlet([0.3] * size, 200), *np.eye(size)]
    beliefs += [np.ones(size), [1.0], [2, -1, *[0] * (size - 2)], [math.nan] * size]
    steps = range(policy.horizon + 2) if policy.horizon else [0]
    return [("belief", [left, *map(float, belief)]) for belief in beliefs for left in steps]


def _age_questions(policy):
    cells = [*itertools.product(range(policy.grid), repeat=2)] * 4
    cells += [*[None] * policy.grid, (policy.grid, 0)]
    layer = policy.layers[0]
    ages = [(n + 0.5) * layer.age_width - gap for n in range(layer.ages + 1) for gap in (0, 1e-9)]
    ages = [*ages, 0, 1e308, *[None, math.inf] * 4] * 3 + [-1, math.nan]
    paces = [*policy.dynamisms, *policy.edges, 0, math.inf, None] * 4 + [-1, math.nan]
    yield from (("table", each) for each in combinations([cells] * 3 + [ages, ages, paces]))
    yield from (("look", each) for each in combinations([range(7), policy.dynamisms]))
    dice = np.random.default_rng(0)
    looks = zip(
        dice.integers(3, size=300).tolist(), dice.exponential(0.7, 300).tolist(), strict=True
    )
    yield from (("observe", each) for each in [(0, 0.0), *looks])


def answers(policy, asked):
    """What Python says to each question, or "refused"."""
    pace = policy.pace_estimator() if isinstance(policy, AgeTable) else None
    for method, given in asked:
        try:
            if method == "table":
                state = dict(zip([*policy.features, "dynamism"], given, strict=False))
                action = policy.action(**state)
                yield [policy.actions.index(action), name_hash(action)]
            elif method == "step":
                yield [policy.step(*given), name_hash(policy.action(given[0]))]
            elif method == "belief":
                left, *belief = given
                yield [policy.value(belief, left), name_hash(policy.action(belief, left))]
            elif method == "look":
                yield [int(policy.should_look(*given))]
            else:
                pace.observe(*given)
                yield [pace.dynamism]
        except bp.InputError:
            yield "refused"


def name_hash(action):
    """The sum of a name's ASCII codes, which is the same in UTF-8 and UTF-16."""
    return sum(str(action).encode("ascii", "ignore"))
