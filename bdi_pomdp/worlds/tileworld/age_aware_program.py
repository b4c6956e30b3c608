"""`FollowAges`, with the look-up of `AgeTable.reconsider`, as a program for the compiled engine."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bdi_pomdp.policies.age_table import DETOURS, Layer
from bdi_pomdp.policies.pace import Arrivals, update
from bdi_pomdp.worlds.tileworld.age_aware import FollowAges
from bdi_pomdp.worlds.tileworld.engine import View, age_at, cell_of, closest, inlined
from bdi_pomdp.worlds.tileworld.geometry import distance, on_route, shared_view
from bdi_pomdp.worlds.tileworld.settings import MAX_LIVE_HOLES

_LAYER = np.dtype(
    [("offset", "i8"), ("edge", "f8"), *((k, kind) for k, kind in Layer.__annotations__.items())]
)
_MEMORY = np.dtype(
    [
        ("since", "f8"),
        ("estimate", "f8"),
        *((name, "i8") for name in ("layer", "looks", "time", "reported", "x", "y")),
    ]
)

inlined(update)
inlined(shared_view)


class AgeProgram(NamedTuple):
    grid: int
    sight: int
    arrivals: Arrivals
    dynamisms: NDArray[np.int64]
    first_guess: float
    layers: NDArray[np.void]
    """`edge` is the estimate from which the next layer applies."""
    ring_of: NDArray[np.int64]
    entries: NDArray[np.uint8]
    memory: NDArray[np.void]
    """One record: the layer in use, and the time, place and report count of the last look."""
    last_cells: NDArray[np.int64]
    belief: NDArray[np.float64]

    def start(self, seed: np.uint64) -> None:
        memory = self.memory[0]
        for index in range(len(self.belief)):
            self.belief[index] = 1 / len(self.belief)
        memory["since"], memory["looks"], memory["time"] = 0.0, 1, -1
        memory["estimate"], memory["layer"] = self.first_guess, _layer_for(self, self.first_guess)

    def should_look(self, view: View) -> bool:
        memory = self.memory[0]
        interval = self.layers[memory["layer"]]["look_interval"]
        memory["looks"] = interval == 1 or view.remaining % interval == 0
        return memory["looks"] == 1

    def reconsider(self, view: View) -> bool:
        if not self.memory[0]["looks"]:
            return False
        if len(self.layers) > 1:
            _count_new_holes(self, view)
        if not view.reported:
            return view.remaining > 0
        hole, goal = closest(view), view.goal if view.remaining else view.agent
        if on_route(view.agent, goal, hole):
            return False

        index = self.memory[0]["layer"]
        layer, ring_of = self.layers[index], self.ring_of[index]
        ages, near, away = layer["ages"], distance(view.agent, hole), distance(view.agent, goal)
        goal_ring, hole_ring = ring_of[away], ring_of[near]
        goal_age, goal_bin = age_at(view, goal), ages
        if goal_age < np.inf:
            goal_bin = min(int(goal_age / layer["age_width"] + 0.5), ages - 1)
            if hole_ring == goal_ring and goal_ring > 1:
                hole_ring -= 1
        hole_bin = min(int(age_at(view, hole) / layer["age_width"] + 0.5), ages - 1)
        slack = distance(goal, hole) - abs(away - near)
        detour = 1 + DETOURS * slack // (2 * min(away, near) + 1)
        number = (goal_ring * (layer["rings"] + 2) + hole_ring) * (DETOURS + 1) + detour
        number = layer["offset"] + (number * (ages + 1) + goal_bin) * ages + hole_bin
        return self.entries[number >> 3] >> (number & 7) & 1 == 1


@inlined
def _layer_for(program: AgeProgram, dynamism: float) -> int:
    index = 0
    while program.layers[index]["edge"] <= dynamism:
        index += 1
    return index


@inlined
def _count_new_holes(program: AgeProgram, view: View) -> None:
    memory, new, steps = program.memory[0], 0, 0.0
    last = memory["x"], memory["y"]
    if memory["time"] >= 0:
        for row in range(view.reported):
            cell = cell_of(view.reports, row)
            known = distance(last, cell) > program.sight
            for old in range(memory["reported"]):
                known |= cell_of(program.last_cells, old) == cell
            new += not known
        share = shared_view(last, view.agent, program.sight, program.grid)
        steps = (view.time - memory["time"]) * share
    since = memory["since"] + steps
    if new:
        given = program.belief, program.dynamisms, program.arrivals
        memory["estimate"] = update(*given, new, since, since - steps)
    elif since:
        memory["estimate"] = min(memory["estimate"], program.arrivals.longest / since)
    memory["layer"], memory["since"] = (
        _layer_for(program, memory["estimate"]),
        0.0 if new else since,
    )
    for row in range(view.reported):
        program.last_cells[row, 0], program.last_cells[row, 1] = cell_of(view.reports, row)
    memory["x"], memory["y"] = view.agent
    memory["time"], memory["reported"] = view.time, view.reported


def build(strategy: FollowAges) -> AgeProgram:
    table = strategy.table
    rows = zip(table.offsets, [*table.edges, np.inf], table.layers, strict=True)
    layers = np.array([(offset, edge, *layer) for offset, edge, layer in rows], _LAYER)
    ring_of = np.array([layer.ring_of(np.arange(table.grid)) for layer in table.layers])
    arrivals = Arrivals(*map(float, table.arrivals))
    pace = arrivals, np.array(table.dynamisms), table.pace_estimator().dynamism
    memory = np.zeros(1, _MEMORY), np.empty((MAX_LIVE_HOLES, 2), np.int64), np.empty(len(layers))
    return AgeProgram(table.grid, strategy.sight, *pace, layers, ring_of, table.entries, *memory)
