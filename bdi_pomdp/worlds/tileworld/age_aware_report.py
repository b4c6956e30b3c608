"""Words and pictures for an `AgeTable`: how ages and the world's pace change its choices."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.policies.age_table import AgeTable, Layer
from bdi_pomdp.policies.base import Description
from bdi_pomdp.worlds.meta_model import Situation
from bdi_pomdp.worlds.tileworld.decision_map import Panel, draw, text_map, typical_situations
from bdi_pomdp.worlds.tileworld.geometry import Cell, distance

# The ages shown, as shares of the longest life.
_SHARES = 0, 0.25, 0.5, 0.75


def account(table: AgeTable, situation: Situation | None, output: PathLike | None) -> Description:
    lines, facts = table.describe()
    bits = np.unpackbits(table.entries, count=table.size, bitorder="little")
    layers = zip(table.layers, np.split(bits, table.offsets[1:]), strict=True)
    habits = [_habits(layer, choices.reshape(layer.shape)) for layer, choices in layers]
    lines += _in_words(table, habits)

    middle = table.layers[len(table.layers) // 2]
    reach = round(middle.rings * middle.ring_width)
    situation = situation or typical_situations(min(table.grid, 2 * reach))[:2][-1]
    age = _ages(middle)[1]
    if table.edges:
        shown = dict.fromkeys([table.layers[0], middle, table.layers[-1]])
        cases = [(f"estimated dynamism {each.dynamism}", age, each.dynamism) for each in shown]
    else:
        cases = [(f"intended hole {x} ticks old", x, middle.dynamism) for x in _ages(middle)[1:]]
    panel = Panel("", situation, partial(_reconsider, table, age, middle.dynamism))
    pace = f", and the dynamism {middle.dynamism}" * bool(table.edges)
    remark = f".\nThat hole is new{pace}. I is {age} ticks old, or gone if that hole is farther"
    lines += ["", *text_map(panel, table.grid, remark)]
    if output is not None:
        panels = [Panel(x, situation, partial(_reconsider, table, a, d)) for x, a, d in cases]
        draw(table, panels, table.grid, output, "outside: intended hole gone")
    return Description(lines, facts | {"habits": habits})


def _reconsider(
    table: AgeTable, age: int, dynamism: int, closest: Cell | None, agent: Cell, intention: Cell
) -> bool:
    """For a new hole. If it is the closest though the intention is closer, that must be gone."""
    gone = closest is None or distance(agent, closest) > distance(agent, intention)
    return table.reconsider(
        closest=closest,
        agent=agent,
        intention=intention,
        intention_age=math.inf if gone else age,
        dynamism=dynamism,
    )


def _ages(layer: Layer) -> list[int]:
    return [round(_bin(layer, share) * layer.age_width) for share in _SHARES]


def _bin(layer: Layer, share: float) -> int:
    return round(share * (layer.ages - 1))


def _habits(layer: Layer, choices: NDArray[np.uint8]) -> dict:
    """By age: how far it goes for a hole, and the least saving for which it leaves a long trip."""
    trip = max(1, round(0.7 * layer.rings))

    def farthest(deliberates: NDArray[np.uint8]) -> int:
        return int(np.cumprod(deliberates).sum())

    def moves(rings: int) -> int:
        return round(rings * layer.ring_width)

    bins = [_bin(layer, share) for share in _SHARES]
    goes = [farthest(choices[0, 1:-1, 1, -1, age]) for age in bins]
    switches = [farthest(choices[trip, 1:trip, 2, age, 0]) for age in bins]
    return {
        "dynamism": layer.dynamism,
        "ages": _ages(layer),
        # None stands for any distance, and for no saving being enough.
        "goes_up_to": [None if rings == layer.rings else moves(rings) for rings in goes],
        "trip": moves(trip),
        "switches_to_save": [moves(trip - rings) if rings else None for rings in switches],
        "looks_every": layer.look_interval,
    }


def _in_words(table: AgeTable, habits: list[dict]) -> list[str]:
    lines = ["It acts on while the closest hole is the intended one, or lies on the route."]
    if table.edges:
        lines.append("It follows the table that is nearest to its estimate of the dynamism.")
    for each in habits:
        goes = ("any" if x is None else x or "waits" for x in each["goes_up_to"])
        saves = ("never" if x is None else x for x in each["switches_to_save"])
        rows = {
            f"At dynamism {each['dynamism']}, by a hole's age in ticks:": each["ages"],
            "  with no plan, it plans for that hole up to a distance of": goes,
            f"  {each['trip']} moves from that hole, it turns to a new one to save": saves,
        }
        lines.append("")
        lines += [f"{k:<60}" + "".join(f"{x:>7}" for x in row) for k, row in rows.items()]
        if each["looks_every"] >= table.grid:
            lines.append("  it looks only when it has no plan")
        elif each["looks_every"] > 1:
            lines.append(f"  it looks when the moves left are a multiple of {each['looks_every']}")
    return lines
