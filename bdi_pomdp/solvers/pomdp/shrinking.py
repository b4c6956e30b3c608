"""Make a set of plans small while keeping its value.

With μ_i the discounted visits to plan i, sending them to plan j instead loses about
μ_i·(α_i − α_j). Plans are taken from the most visited down, and one is kept only if every plan
kept so far would lose more than a threshold. That estimate only guides the choice: each candidate
is evaluated exactly, and the threshold falls until one is good enough.

A search's early plans are poorer than its late ones, and would be replaced too readily. So a first
pass pools every plan's visits on the plan that is best for them.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from bdi_pomdp.solvers.clock import Stopped
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats, lean_kernel, ranges
from bdi_pomdp.solvers.pomdp.beliefs import Successors, new_successors, observe
from bdi_pomdp.solvers.pomdp.blocks import BlockModel, block_sizes, most_branches
from bdi_pomdp.solvers.pomdp.evaluation import evaluate, occupancy, predict, start_value
from bdi_pomdp.solvers.pomdp.plans import Plans, rooted, subset
from bdi_pomdp.solvers.pomdp.progress import POMDPClock
from bdi_pomdp.solvers.pomdp.vector_index import (
    MATCH,
    ScanScratch,
    VectorIndex,
    add_vector,
    match,
    new_index,
    new_scratch,
)

_THRESHOLDS = 6
_MAX_CANDIDATES = 8192


def shrink(model: BlockModel, plans: Plans, least: float, scale: float, clock: POMDPClock) -> Plans:
    """Fewer plans, worth at least `least` at the start if these are.

    `scale` is the size of a loss that matters, and the first threshold. The clock may end it early.
    """
    with suppress(Stopped):
        for pooled in (True, False):
            for fewer in _shrinking(model, plans, least, scale, pooled, clock):
                plans = fewer
    return plans


def _shrinking(
    model: BlockModel, plans: Plans, least: float, scale: float, pooled: bool, clock: POMDPClock
) -> Iterator[Plans]:
    threshold, failures, ranked = scale, 0, None
    while failures < _THRESHOLDS and len(plans.records) > 1:
        if ranked is None:
            ranked = _ranked(model, plans, occupancy(model, plans, clock))
            ranked = _ranked(model, ranked[0], _pooled(model, *ranked)) if pooled else ranked
        fewer = _merged(model, *ranked, threshold)
        if len(fewer.records) >= len(plans.records):
            break
        fewer = evaluate(model, fewer, scale / 100, clock)
        if start_value(model, fewer) < least:
            threshold, failures = threshold / 4, failures + 1
            continue
        settled = len(fewer.records) > 0.9 * len(plans.records)
        plans, ranked = fewer, None
        yield plans
        if settled:
            break


def _ranked(model: BlockModel, plans: Plans, visits: Floats) -> tuple[Plans, Floats]:
    """The plans and their visits, with the most visited first after the root."""
    totals = np.add.reduceat(visits, plans.records["first"])
    order = np.append(0, 1 + np.argsort(-totals[1:], kind="stable"))
    return subset(model, plans, order), subset(model, plans._replace(values=visits), order).values


class _Selection(NamedTuple):
    """The plans kept so far, the one that stands in for each plan, and scratch space."""

    kept: VectorIndex
    substitutes: Array
    scan: ScanScratch
    beliefs: Successors
    matches: Array


def _select(
    model: BlockModel, plans: Plans, visits: Floats, threshold: float, count: int
) -> _Selection:
    """Keep the first `count` plans, and the others whose loss would exceed the threshold."""
    width = most_branches(model)
    selection = _Selection(
        new_index(model, plans, np.arange(count), reserved=slice(None)),
        np.zeros(len(plans.records), np.int32),
        new_scratch(width, 0.0),
        new_successors(model),
        np.zeros(width, MATCH),
    )
    _choose(model, plans, visits, threshold, selection)
    return selection


def _pooled(model: BlockModel, plans: Plans, visits: Floats) -> Floats:
    """Each plan's visits, moved to the much visited plan that is best for them."""
    best = _select(
        model, plans, visits, np.inf, min(len(plans.records), _MAX_CANDIDATES)
    ).substitutes
    targets = ranges(plans.records["first"][best], block_sizes(model)[plans.records["block"]])
    return np.bincount(targets, visits, len(visits)).astype(np.float64)


def _merged(model: BlockModel, plans: Plans, visits: Floats, threshold: float) -> Plans:
    plans = plans._replace(links=plans.links.copy())
    _relink(model, plans, visits, _select(model, plans, visits, threshold, 0))
    return rooted(model, plans, 0)


@lean_kernel()
def _choose(
    model: BlockModel, plans: Plans, visits: Floats, threshold: float, selection: _Selection
) -> None:
    """Keep each plan, or name a kept substitute that loses at most the threshold on its visits."""
    kept, substitutes, scan, belief, matches = selection
    for plan in range(len(plans.records)):
        own, size, value, mass = plans.records[plan], 0, 0.0, 0.0
        for place in range(model.state_first[own.block + 1] - model.state_first[own.block]):
            weight = visits[own.first + place]
            belief.places[size], belief.weights[size] = place, weight
            value += weight * plans.values[own.first + place]
            mass += weight
            size += weight > 0
        belief.first[1], belief.blocks[0], belief.masses[0] = size, own.block, mass
        matches[0].plan, matches[0].value, matches[0].seen = kept.newest[own.block], -np.inf, 0
        if kept.heads[own.block]:
            match(plans, kept, scan, belief, matches[:1])
        if kept.heads[own.block] and (mass == 0 or value - matches[0].value <= threshold):
            substitutes[plan] = matches[0].plan
        else:
            substitutes[plan] = plan
            add_vector(model, plans, kept, plan)


@lean_kernel()
def _relink(model: BlockModel, plans: Plans, visits: Floats, selection: _Selection) -> None:
    """Point each link of a kept plan to the kept plan that is best for the visits it carries."""
    kept, substitutes, scan, successors, matches = selection
    for plan in range(len(plans.records)):
        if substitutes[plan] != plan:
            continue
        move = predict(model, plans, plan, visits, successors.predicted)
        count = model.branch_first[move + 1] - model.branch_first[move]
        observe(model, move, successors)
        for column in range(count):
            matches[column].plan, matches[column].seen = substitutes[plans.links[plan, column]], 0
        match(plans, kept, scan, successors, matches[:count])
        for column in range(count):
            plans.links[plan, column] = matches[column].plan
