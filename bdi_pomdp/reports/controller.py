"""Draw a controller's graph."""

import textwrap
from collections.abc import Sequence

import networkx
import numpy as np
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from matplotlib.patches import FancyArrowPatch

from bdi_pomdp.policies.controller import MAX_NODES, Controller
from bdi_pomdp.policies.wording import LONGEST_NAME, counted, shortened
from bdi_pomdp.reports.graph_layout import EXTENT, lay_out
from bdi_pomdp.reports.style import COLOURS, drawing

# More arrows than this are a tangle.
MAX_ARROWS = 20


def _graph(controller: Controller, nodes: Sequence[int]) -> networkx.DiGraph:
    """The arrows among some nodes, each with the observations that take it as its `label`."""
    graph = networkx.DiGraph()
    graph.add_nodes_from(nodes)
    for node in nodes:
        arrows = controller.arrows(node)
        graph.nodes[node]["whole"] = all(target in graph for target in arrows)
        graph.add_edges_from(
            (node, target, {"label": label}) for target, label in arrows.items() if target in graph
        )
    return graph


def draw_controller(controller: Controller) -> Figure:
    """The graph, or of a large controller the part nearest its start."""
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
            text = f"{node}: {shortened(controller.action(node))}"
            text = f"start\n{text}" if node == controller.start else text
            text += f"\n↻ {_wrap(loops[node])}" if node in loops else ""
            box = {
                "boxstyle": "round,pad=0.45",
                "facecolor": 0.8 + 0.2 * np.array(to_rgba(colour)),
                "edgecolor": colour,
                "linewidth": 2.2 if node == controller.start else 1.1,
                "linestyle": "-" if whole else "--",
            }
            boxes[node] = axes.annotate(
                text, tuple(places[node]), ha="center", va="center", bbox=box
            )
        for source, target, label in graph.edges(data="label"):
            arrow = FancyArrowPatch(
                tuple(places[source]),
                tuple(places[target]),
                patchA=boxes[source].get_bbox_patch(),
                patchB=boxes[target].get_bbox_patch(),
                arrowstyle="-|>",
                connectionstyle=f"arc3,rad={bends[source, target]}",
                mutation_scale=13,
                color="#555555",
                linewidth=0.9,
                # An arrow stops at its boxes' edges, which are known only once they are drawn.
                zorder=4,
            )
            axes.add_patch(arrow)
            axes.annotate(
                _wrap(label),
                tuple(label_places[source, target]),
                ha="center",
                va="center",
                fontsize=7.5,
                zorder=5,
                bbox={"facecolor": "white", "edgecolor": "none", "pad": 1},
            )
        figure.suptitle(_title(controller, graph))
    return figure


def _legible_part(controller: Controller) -> networkx.DiGraph:
    nodes = controller.nearest(MAX_NODES)
    while True:
        graph = _graph(controller, nodes)
        if sum(source != target for source, target in graph.edges) <= MAX_ARROWS:
            return graph
        nodes.pop()


def _title(controller: Controller, graph: networkx.DiGraph) -> str:
    value = "" if controller.value is None else f", value {controller.value:.6g}"
    title = f"Controller of {counted(controller.nodes, 'node')}{value}"
    if not all(whole for _, whole in graph.nodes(data="whole")):
        return f"{title}\nThe {len(graph)} nearest its start; dashed nodes also lead to others"
    if len(graph) < controller.nodes:
        return f"{title}\nOnly those shown can be reached from its start"
    return title


def _wrap(label: str) -> str:
    return textwrap.fill(label, LONGEST_NAME + 1, break_on_hyphens=False)
