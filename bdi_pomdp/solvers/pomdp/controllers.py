"""Between plans, which are tied to blocks of states, and the policies that users hold."""

from typing import Any, NamedTuple

import numpy as np

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors, Masked
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.solvers.pomdp.evaluation import evaluate, start_value
from bdi_pomdp.solvers.pomdp.layout import Layout, block_sizes, block_states, split, whole
from bdi_pomdp.solvers.pomdp.plans import (
    Plans,
    by_block,
    new_plans,
    plan_branches,
    reachable,
    renumbering,
    vectors_of,
)
from bdi_pomdp.solvers.pomdp.problem import Array, Floats, Problem, flatten, value_range

_IMPOSSIBLE = -1


class Machine(NamedTuple):
    """An action for each node, and `successors[node][observation]`."""

    actions: Array
    successors: Array
    start: int = 0


def minimised(problem: Problem, layout: Layout, plans: Plans) -> Machine:
    """The plans as a machine in which no two nodes behave alike.

    An observation that cannot follow a node leaves the machine where it is.
    """
    actions = plans.records["action"]
    used, branches = plan_branches(layout, plans.records["block"], actions)
    successors = np.full((len(actions), problem.observation_count), _IMPOSSIBLE, np.int32)
    successors[used.nonzero()[0], branches["observation"]] = plans.links[used]
    machine = _quotient(Machine(actions, successors))
    # The start has a block of its own, so another node may do all that it does, and more.
    actions, successors, start = machine
    agrees = (successors == successors[start]) | (successors[start] == _IMPOSSIBLE)
    start = int(np.flatnonzero(agrees.all(axis=1) & (actions == actions[start]))[-1])
    successors = np.where(successors == _IMPOSSIBLE, np.arange(len(actions))[:, None], successors)
    successors[successors == machine.start] = start
    actions, successors, start = _quotient(Machine(actions, successors, start))
    order = reachable(successors, np.array([start]))
    return Machine(actions[order], renumbering(order, len(actions))[successors[order]])


def _quotient(machine: Machine) -> Machine:
    """Moore's algorithm: split classes of nodes until each agrees on where its members lead."""
    classes, count = np.append(machine.actions, _IMPOSSIBLE).astype(np.int32), 0
    while True:
        rows = np.column_stack([classes[:-1], classes[machine.successors]])
        keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        _, members, inverse = np.unique(keys, return_index=True, return_inverse=True)
        members, classes[:-1] = np.sort(members), members.argsort().argsort()[inverse]
        if len(members) == count:
            return Machine(
                machine.actions[members],
                classes[machine.successors[members]],
                int(classes[machine.start]),
            )
        count = len(members)


def placed(layout: Layout, machine: Machine) -> Plans:
    """One plan for each pair of node and block that a machine can reach. Vectors are zero."""
    block_count = len(block_sizes(layout))
    numbers, levels = {machine.start * block_count: 0}, []
    frontier = list(numbers)
    while frontier:
        nodes, blocks = np.divmod(frontier, block_count)
        used, branches = plan_branches(layout, blocks, machine.actions[nodes])
        targets = machine.successors[nodes[used.nonzero()[0]], branches["observation"]]
        pairs, inverse = np.unique(
            targets.astype(np.int64) * block_count + branches["block"], return_inverse=True
        )
        links = np.repeat(
            np.arange(len(numbers) - len(nodes), len(numbers))[:, None], used.shape[1], axis=1
        )
        frontier = [pair for pair in pairs.tolist() if pair not in numbers]
        numbers.update(
            zip(frontier, range(len(numbers), len(numbers) + len(frontier)), strict=True)
        )
        links[used] = np.array([numbers[pair] for pair in pairs.tolist()], np.int64)[inverse]
        levels.append((blocks, machine.actions[nodes], links))
    blocks, actions, links = map(np.concatenate, zip(*levels, strict=True))
    require_memory(
        100 * block_sizes(layout)[blocks].sum(),
        "evaluating this controller",
        "allow it a greater loss",
    )
    return new_plans(layout, blocks, actions, links)


def machine_value(problem: Problem, layout: Layout, machine: Machine) -> float:
    """The expected reward of running a machine from the start."""
    return start_value(problem, layout, evaluate(problem, layout, placed(layout, machine)))


def machine_vectors(problem: Problem, machine: Machine) -> Floats:
    """[node][state]: the value of running a machine from each node, in each state."""
    count, layout = len(machine.actions), whole(problem)
    require_memory(
        100 * count * len(problem.start),
        "a vector for every node",
        "allow the controller a greater loss",
    )
    blocks = np.zeros(count, np.int32)
    used, branches = plan_branches(layout, blocks, machine.actions)
    links = np.repeat(np.arange(count)[:, None], used.shape[1], axis=1)
    links[used] = machine.successors[used.nonzero()[0], branches["observation"]]
    return evaluate(
        problem, layout, new_plans(layout, blocks, machine.actions, links)
    ).values.reshape(count, -1)


def controller_value(model: POMDP, controller: Controller, horizon: int | None = None) -> float:
    """The exact expected return (or cost) of running a controller from the model's start."""
    problem, machine = _checked(model, controller, horizon)
    value = machine_value(problem, split(problem), machine)
    return 0.0 - value if model.costs else value


def node_vectors(model: POMDP, controller: Controller) -> AlphaVectors:
    """The exact value of each node in each state: vector i belongs to node i."""
    problem, machine = _checked(model, controller, None)
    return named_vectors(
        model, machine_vectors(problem, machine), machine.actions, None, controller.made_by
    )


def _checked(model: POMDP, controller: Controller, horizon: int | None) -> tuple[Problem, Machine]:
    given, wanted = (
        (len(controller.actions), len(controller.observations)),
        (model.n_actions, model.n_observations),
    )
    if given != wanted:
        raise InputError(
            f"the controller has {given[0]} actions and {given[1]} observations, but the model has "
            f"{wanted[0]} and {wanted[1]}; use the model that it was made for"
        )
    if horizon is None and model.discount == 1:
        raise InputError(
            "with discount 1 a controller has no value without a horizon; set --discount below 1"
        )
    return flatten(model, horizon), Machine(
        controller.node_actions, controller.successors, controller.start
    )


def named_vectors(
    model: POMDP,
    vectors: Floats | Masked,
    actions: Array,
    steps_left: Array | None,
    made_by: dict[str, Any],
) -> AlphaVectors:
    """Vectors as a policy in the model's names."""
    return AlphaVectors(
        model.action_names,
        vectors,
        actions,
        states=model.state_names,
        costs=model.costs,
        steps_left=steps_left,
        made_by=made_by,
    )


def masked_vectors(
    problem: Problem, layout: Layout, plans: Plans, blind: Floats
) -> tuple[Masked, Array, Array]:
    """The plans' vectors, with their actions and steps left.

    The blind policies come too, so that a belief outside every block still gets a sound answer.
    """
    groups, actions, layers = [], [], []
    states = len(problem.start) // (problem.horizon or 1)
    for members in by_block(plans):
        layer, own = np.divmod(block_states(layout, plans.records["block"][members[0]]), states)
        groups.append((own, vectors_of(layout, plans, members)))
        actions.append(plans.records["action"][members])
        layers.append(np.full(len(members), layer[0]))
    groups.append((np.arange(states), blind.reshape(-1, states)))
    blind_actions, blind_layers = np.divmod(
        np.arange(blind.size // states), blind.shape[1] // states
    )
    masked = Masked(groups, states, value_range(problem)[0])
    return (
        masked,
        np.concatenate([*actions, blind_actions]),
        1 + np.concatenate([*layers, blind_layers]),
    )
