"""Make a set of plans small while keeping its value.

With μ_i the discounted visits to plan i, sending them to plan j instead loses about
μ_i·(α_i − α_j). Plans are taken from the most visited down, and one is kept only if every plan
kept so far would lose more than a threshold. That estimate only guides the choice: each candidate
is evaluated exactly, and the threshold falls until one is good enough.

A search's early plans are poorer than its late ones, and would be replaced too readily. So a first
pass pools every plan's visits on the plan that is best for them.
"""

import numpy as np

from bdi_pomdp.solvers.pomdp import beliefs, evaluation, lanes, tiles
from bdi_pomdp.solvers.pomdp.beliefs import Successors, new_successors, observe
from bdi_pomdp.solvers.pomdp.evaluation import evaluate, occupancy, predict, start_value
from bdi_pomdp.solvers.pomdp.lanes import LANES
from bdi_pomdp.solvers.pomdp.layout import Layout, block_sizes, most_branches
from bdi_pomdp.solvers.pomdp.plans import Plans, rooted, subset
from bdi_pomdp.solvers.pomdp.problem import Array, Floats, Problem, outer_kernel, ranges
from bdi_pomdp.solvers.pomdp.tiles import MATCH, Scanner, Tiles, add_vector, match

_USES = [beliefs, lanes, evaluation, tiles]
_THRESHOLDS = 6
_MAX_RIVALS = 8192


def shrink(problem: Problem, layout: Layout, plans: Plans, least: float, scale: float) -> Plans:
    """Fewer plans, worth at least `least` at the start if these are.

    `scale` is the size of a loss that matters, and the first threshold.
    """
    for pooled in (True, False):
        plans = _shrink(problem, layout, plans, least, scale, pooled)
    return plans


def _shrink(
    problem: Problem, layout: Layout, plans: Plans, least: float, scale: float, pooled: bool
) -> Plans:
    threshold, failures, ranked = scale, 0, None
    while failures < _THRESHOLDS and len(plans.records) > 1:
        if ranked is None:
            ranked = _ranked(layout, plans, occupancy(problem, layout, plans))
            ranked = _ranked(layout, ranked[0], _pooled(layout, *ranked)) if pooled else ranked
        fewer = _merged(layout, *ranked, threshold)
        if len(fewer.records) >= len(plans.records):
            break
        fewer = evaluate(problem, layout, fewer, scale / 100)
        if start_value(problem, layout, fewer) < least:
            threshold, failures = threshold / 4, failures + 1
            continue
        settled = len(fewer.records) > 0.9 * len(plans.records)
        plans, ranked = fewer, None
        if settled:
            break
    return plans


def _ranked(layout: Layout, plans: Plans, visits: Floats) -> tuple[Plans, Floats]:
    """The plans and their visits, with the most visited first after the root."""
    totals = np.add.reduceat(visits, plans.records["first"])
    order = np.append(0, 1 + np.argsort(-totals[1:], kind="stable"))
    return subset(layout, plans, order), subset(layout, plans._replace(values=visits), order).values


def _pooled(layout: Layout, plans: Plans, visits: Floats) -> Floats:
    """Each plan's visits, moved to the much visited plan that is best for them."""
    rivals = _tiles(layout, plans, min(len(plans.records), _MAX_RIVALS))
    heirs = np.zeros(len(plans.records), np.int32)
    _choose(layout, plans, visits, np.inf, rivals, *_scratch(layout), heirs)
    targets = ranges(plans.records["first"][heirs], block_sizes(layout)[plans.records["block"]])
    return np.bincount(targets, visits, len(visits)).astype(np.float64)


def _tiles(layout: Layout, plans: Plans, count: int) -> Tiles:
    """Tiles of the first plans, with room for the rest."""
    sizes = block_sizes(layout)
    needed = -(-np.bincount(plans.records["block"], minlength=len(sizes)) // LANES)
    first = tiles.new_tiles(layout, plans, np.arange(count))
    return tiles.with_room(first, int(needed.sum()), int(needed @ sizes))


def _scratch(layout: Layout) -> tuple[Scanner, Successors, Array]:
    width = most_branches(layout)
    return tiles.new_scanner(width, 0.0), new_successors(layout), np.zeros(width, MATCH)


def _merged(layout: Layout, plans: Plans, visits: Floats, threshold: float) -> Plans:
    kept, scratch = _tiles(layout, plans, 0), _scratch(layout)
    heirs, links = np.zeros(len(plans.records), np.int32), plans.links.copy()
    _choose(layout, plans, visits, threshold, kept, *scratch, heirs)
    _relink(layout, plans._replace(links=links), visits, kept, *scratch, heirs)
    return rooted(layout, plans._replace(links=links), 0)


@outer_kernel(uses=_USES)
def _choose(
    layout: Layout,
    plans: Plans,
    visits: Floats,
    threshold: float,
    kept: Tiles,
    scanner: Scanner,
    belief: Successors,
    matches: Array,
    heirs: Array,
) -> None:
    """Keep each plan, or name a kept heir that loses at most the threshold on its visits."""
    for plan in range(len(plans.records)):
        own, size, value, mass = plans.records[plan], 0, 0.0, 0.0
        for place in range(layout.state_first[own.block + 1] - layout.state_first[own.block]):
            weight = visits[own.first + place]
            belief.places[size], belief.weights[size] = place, weight
            value += weight * plans.values[own.first + place]
            mass += weight
            size += weight > 0
        belief.first[1], belief.blocks[0], belief.masses[0] = size, own.block, mass
        matches[0].plan, matches[0].value, matches[0].seen = kept.newest[own.block], -np.inf, 0
        if kept.heads[own.block]:
            match(plans, kept, scanner, belief, matches[:1])
        if kept.heads[own.block] and (mass == 0 or value - matches[0].value <= threshold):
            heirs[plan] = matches[0].plan
        else:
            heirs[plan] = plan
            add_vector(layout, plans, kept, plan)


@outer_kernel(uses=_USES)
def _relink(
    layout: Layout,
    plans: Plans,
    visits: Floats,
    kept: Tiles,
    scanner: Scanner,
    successors: Successors,
    matches: Array,
    heirs: Array,
) -> None:
    """Point each link of a kept plan to the kept plan that is best for the visits it carries."""
    for plan in range(len(plans.records)):
        if heirs[plan] != plan:
            continue
        move = predict(layout, plans, plan, visits, successors.predicted)
        count = layout.branch_first[move + 1] - layout.branch_first[move]
        observe(layout, move, successors)
        for column in range(count):
            matches[column].plan, matches[column].seen = heirs[plans.links[plan, column]], 0
        match(plans, kept, scanner, successors, matches[:count])
        for column in range(count):
            plans.links[plan, column] = matches[column].plan
