"""Words, drawings and DOT for POMDP policies."""

import itertools

import numpy as np
import pytest

from bdi_pomdp.formats.policies.dot import controller_dot
from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.reports import controller as report
from bdi_pomdp.reports.style import render

WARY = Controller(
    ["act", "deliberate"], ["fine", "alarm"], [0, 0, 1], [[0, 1], [0, 2], [0, 0]], value=2.5
)


def test_a_controller_in_words():
    assert WARY.describe().lines[1:] == [
        "Its exact value from the model's start is 2.5.",
        "  node 0: act, then fine -> 0; alarm -> 1",
        "  node 1: act, then fine -> 0; alarm -> 2",
        "  node 2: deliberate, then any -> 0",
    ]


def test_two_states_give_thresholds():
    vectors = [[4, 0], [3, 3], [0, 0], [0, 5], [3.5, 1.6]]
    policy = AlphaVectors("abcd", vectors, [0, 1, 2, 3, 0], states=["good", "stale"])
    assert policy.describe().lines[2:] == [
        "By the probability of state stale:",
        "  0.0000 to 0.2632: a",
        "  0.2632 to 0.6000: b",
        "  0.6000 to 1.0000: d",
    ]


def test_dot_holds_every_arrow_and_keeps_names_as_text():
    text = "".join(controller_dot(WARY))
    assert text.count("->") == 6
    assert '1 -> 2 [label="alarm"];' in text
    odd = Controller(['a"]; x [label="\\'], ["&lt;\n"], [0], [[0]])
    text = "".join(controller_dot(odd))
    assert r'0 [label="0: a\"]; x [label=\"\\"];' in text
    assert r'[label="&amp;lt;\n"]' in text


@pytest.mark.parametrize(("nodes", "observations"), [(1, 1), (2, 2), (9, 2), (40, 30), (5000, 3)])
def test_a_drawing_stays_legible(nodes, observations):
    random = np.random.default_rng(nodes)
    actions = random.integers(2, size=nodes)
    successors = random.integers(nodes, size=(nodes, observations))
    successors[0, 0] = nodes - 1
    controller = Controller(["$act$", "deliberate"], range(observations), actions, successors)
    figure = report.draw_controller(controller)
    assert render(figure, "png").startswith(b"\x89PNG")
    (axes,) = figure.axes
    boxes = [text.get_window_extent() for text in axes.texts if ": " in text.get_text()]
    assert min(nodes, 2) <= len(boxes) <= report.MAX_NODES
    assert len(axes.patches) <= report.MAX_ARROWS
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert len(controller.describe().lines) <= report.MAX_NODES + 3
