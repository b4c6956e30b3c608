"""Say what a POMDP policy does, draw a controller's graph, and write that graph as DOT."""

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from bdi_pomdp.policies.alpha_vectors import AlphaVectors
from bdi_pomdp.policies.controller import Controller

if TYPE_CHECKING:
    import networkx
    from matplotlib.figure import Figure

# More than this is a tangle, so a larger controller is shown from its start outwards.
MAX_NODES = 12
MAX_ARROWS = 20
_MAX_LISTED = 4
_LONGEST_NAME = 24


def describe_controller(controller: Controller) -> list[str]:
    """Lines of text: the controller's size and value, and the rules nearest its start."""
    lines = [
        f"A controller of {_count(controller.nodes, 'node')}, over "
        f"{_count(len(controller.actions), 'action')} and "
        f"{_count(len(controller.observations), 'observation')}. "
        f"It starts at node {controller.start}."
    ]
    if controller.value is not None:
        lines.append(f"Its exact value from the model's start is {controller.value:.7g}.")
    shown = _nearest(controller, MAX_NODES)
    if len(shown) < controller.nodes:
        lines.append(f"Nodes by action: {_shares(controller.actions, controller.node_actions)}.")
    for node in shown:
        rules = [f"{label} -> {target}" for target, label in _arrows(controller, node).items()]
        lines.append(f"  node {node}: {controller.action(node)}, then {_list(rules, '; ')}")
    if hidden := controller.nodes - len(shown):
        lines.append(f"  and {_count(hidden, 'more node')}")
    return lines


def describe_vectors(policy: AlphaVectors) -> list[str]:
    """Lines of text: the vectors' number and actions, and with two states the whole policy."""
    horizon = f", for a horizon of {_count(policy.horizon, 'step')}" if policy.horizon else ""
    lines = [
        f"{_count(len(policy), 'alpha vector')} over {_count(policy.state_count, 'state')}"
        f"{horizon}. At a belief, the vector with the greatest expectation names the action.",
        f"Vectors by action: {_shares(policy.actions, policy.vector_actions)}.",
    ]
    if policy.state_count == 2:
        state = policy.states[1] if policy.states else 1
        step = " at the first step" if policy.horizon else ""
        lines.append(f"By the probability of state {state}{step}:")
        ranges = list(_action_ranges(policy))
        ends = [*(first for first, _ in ranges[1:]), 1.0]
        for (first, action), end in zip(ranges, ends, strict=True):
            lines.append(f"  {first:.4f} to {end:.4f}: {action}")
    return lines


def _graph(controller: Controller, nodes: Sequence[int]) -> "networkx.DiGraph":
    """The arrows among some nodes, each with the observations that take it as its `label`."""
    import networkx

    graph = networkx.DiGraph()
    graph.add_nodes_from(nodes)
    for node in nodes:
        arrows = _arrows(controller, node)
        graph.nodes[node]["whole"] = all(target in graph for target in arrows)
        graph.add_edges_from(
            (node, target, {"label": label}) for target, label in arrows.items() if target in graph
        )
    return graph


def draw_controller(controller: Controller) -> "Figure":
    """The graph, or of a large controller the part nearest its start."""
    import networkx
    from matplotlib.colors import to_rgba
    from matplotlib.patches import FancyArrowPatch

    from bdi_pomdp.reports.graph_layout import EXTENT, lay_out
    from bdi_pomdp.reports.style import COLOURS, drawing

    graph = _legible_part(controller)
    loops = {
        node: graph.edges[node, node]["label"] for node in networkx.nodes_with_selfloops(graph)
    }
    graph.remove_edges_from([(node, node) for node in loops])
    places, bends, label_places = lay_out(graph)
    height = 1.6 + 1.5 * len(graph) ** 0.5
    across, up = EXTENT + np.array([0.35, 0.2])
    with drawing(height * across / up, height + 0.4) as figure:
        axes = figure.add_subplot(xlim=(-across, across), ylim=(-up, up), aspect="equal")
        axes.set_axis_off()
        boxes = {}
        for node, whole in graph.nodes(data="whole"):
            colour = COLOURS[controller.node_actions[node] % len(COLOURS)]
            text = f"{node}: {_short(controller.action(node))}"
            text = f"start\n{text}" if node == controller.start else text
            text += f"\n↻ {_wrap(loops[node])}" if node in loops else ""
            box = {
                "boxstyle": "round,pad=0.45",
                "facecolor": 0.8 + 0.2 * np.array(to_rgba(colour)),
                "edgecolor": colour,
                "linewidth": 2.2 if node == controller.start else 1.1,
                "linestyle": "-" if whole else "--",
            }
            boxes[node] = axes.annotate(text, places[node], ha="center", va="center", bbox=box)
        for source, target, label in graph.edges(data="label"):
            arrow = FancyArrowPatch(
                places[source],
                places[target],
                patchA=boxes[source].get_bbox_patch(),
                patchB=boxes[target].get_bbox_patch(),
                arrowstyle="-|>",
                connectionstyle=f"arc3,rad={bends[source, target]}",
                mutation_scale=13,
                color="#555555",
                linewidth=0.9,
                # After the boxes, which get the sizes that it stops at only as they are drawn.
                zorder=4,
            )
            axes.add_patch(arrow)
            axes.annotate(
                _wrap(label),
                label_places[source, target],
                ha="center",
                va="center",
                fontsize=7.5,
                zorder=5,
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
            )
        figure.suptitle(_title(controller, graph))
    return figure


def controller_dot(controller: Controller) -> Iterator[str]:
    """The whole graph in Graphviz's DOT language, line by line."""
    yield "digraph controller {\n"
    yield "  rankdir=LR;\n  node [shape=box, style=rounded];\n"
    yield f"  start [shape=point];\n  start -> {controller.start};\n"
    for node in range(controller.nodes):
        yield f"  {node} [label={_dot_text(f'{node}: {controller.action(node)}')}];\n"
        for target, seen in _successors(controller, node).items():
            label = "any" if len(seen) == len(controller.observations) > 1 else ", ".join(seen)
            yield f"  {node} -> {target} [label={_dot_text(label)}];\n"
    yield "}\n"


def _dot_text(text: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("&", "&amp;")):
        text = text.replace(special, escaped)
    return f'"{text}"'


def _successors(controller: Controller, node: int) -> dict[int, list[str]]:
    observations = defaultdict(list)
    for seen, target in zip(controller.observations, controller.successors[node], strict=True):
        observations[int(target)].append(str(seen))
    return observations


def _arrows(controller: Controller, node: int) -> dict[int, str]:
    """A short label for each successor. The one that most observations lead to may be `other`."""
    successors = _successors(controller, node)
    labels = {target: _label(seen) for target, seen in successors.items()}
    usual = max(successors, key=lambda target: len(successors[target]))
    if len(successors[usual]) > (1 if len(successors) == 1 else 2):
        del labels[usual]
        labels[usual] = "other" if labels else "any"
    return labels


def _label(observations: Sequence[str]) -> str:
    """All the names if they fit on a line, and otherwise the first with a count of the rest."""
    if len(whole := ", ".join(map(_short, observations))) <= _LONGEST_NAME:
        return whole
    return f"{_short(observations[0])} (+{len(observations) - 1})"


def _nearest(controller: Controller, most: int) -> list[int]:
    """Nodes in breadth-first order from the start."""
    found = [controller.start]
    for node in found:
        for target in dict.fromkeys(controller.successors[node].tolist()):
            if len(found) < most and target not in found:
                found.append(target)
    return found


def _legible_part(controller: Controller) -> "networkx.DiGraph":
    nodes = _nearest(controller, MAX_NODES)
    while True:
        graph = _graph(controller, nodes)
        if sum(source != target for source, target in graph.edges) <= MAX_ARROWS:
            return graph
        nodes.pop()


def _title(controller: Controller, graph: "networkx.DiGraph") -> str:
    value = "" if controller.value is None else f", value {controller.value:.6g}"
    title = f"Controller of {_count(controller.nodes, 'node')}{value}"
    if not all(whole for _, whole in graph.nodes(data="whole")):
        return f"{title}\nThe {len(graph)} nearest its start; dashed nodes also lead to others"
    if len(graph) < controller.nodes:
        return f"{title}\nOnly those shown can be reached from its start"
    return title


def _action_ranges(policy: AlphaVectors) -> Iterator[tuple[float, Any]]:
    """Walk the upper envelope from p = 0 to 1, and yield each p at which the action changes."""
    due = slice(None) if policy.steps_left is None else policy.steps_left == policy.horizon
    vectors, actions = policy.vectors[due], policy.vector_actions[due]
    heights, slopes = vectors[:, 0], vectors[:, 1] - vectors[:, 0]
    best, place, last = np.lexsort((slopes, heights))[-1], 0.0, None
    while place < 1:
        if actions[best] != last:
            last = actions[best]
            yield max(0.0, place), policy.actions[last]
        steeper = np.flatnonzero(slopes > slopes[best])
        if not len(steeper):
            return
        crossings = (heights[best] - heights[steeper]) / (slopes[steeper] - slopes[best])
        first = np.lexsort((-slopes[steeper], crossings))[0]
        best, place = steeper[first], float(crossings[first])


def _shares(actions: Sequence[Any], chosen: Any) -> str:
    counts = np.bincount(chosen)
    used = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return _list([f"{actions[action]} {counts[action]:,}" for action in used], most=12)


def _list(items: Sequence[str], separator: str = ", ", most: int = _MAX_LISTED) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"and {len(items) - most + 1:,} more"]
    return separator.join(items)


def _short(name: Any) -> str:
    text = " ".join(str(name).split())
    return text if len(text) <= _LONGEST_NAME else f"{text[: _LONGEST_NAME - 1]}…"


def _wrap(label: str) -> str:
    return textwrap.fill(label, _LONGEST_NAME + 1, break_on_hyphens=False)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
