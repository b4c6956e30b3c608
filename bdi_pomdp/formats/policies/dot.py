"""A controller's graph in Graphviz's DOT language."""

from collections.abc import Iterator

from bdi_pomdp.common.markup import without_controls
from bdi_pomdp.policies.controller import Controller


def controller_dot(controller: Controller) -> Iterator[str]:
    """The whole graph in Graphviz's DOT language, line by line."""
    yield "digraph controller {\n"
    yield "  rankdir=LR;\n  node [shape=box, style=rounded];\n"
    yield f"  start [shape=point];\n  start -> {controller.start};\n"
    for node in range(controller.nodes):
        yield f"  {node} [label={_dot_text(f'{node}: {controller.action(node)}')}];\n"
        for target, seen in controller.observations_by_successor(node).items():
            label = "any" if len(seen) == len(controller.observations) > 1 else ", ".join(seen)
            yield f"  {node} -> {target} [label={_dot_text(label)}];\n"
    yield "}\n"


def _dot_text(text: str) -> str:
    for special, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("&", "&amp;")):
        text = text.replace(special, escaped)
    return f'"{without_controls(text)}"'
