"""Between plans, which are tied to blocks of states, and the policies that users hold."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.models.factored.model import FactoredPOMDP
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.pomdp import POMDP
from bdi_pomdp.policies.alpha_vectors import AlphaVectors, Masked
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.solvers.pomdp.arrays import Array, Floats
from bdi_pomdp.solvers.pomdp.blocks import BlockModel, block_sizes, block_states
from bdi_pomdp.solvers.pomdp.evaluation import evaluate, start_value
from bdi_pomdp.solvers.pomdp.flat_model import FlatPOMDP, flatten, value_range
from bdi_pomdp.solvers.pomdp.partitioning import whole
from bdi_pomdp.solvers.pomdp.plans import (
    Plans,
    by_block,
    improving,
    new_plans,
    plan_branches,
    reachable,
    renumbering,
    vectors_of,
)
from bdi_pomdp.solvers.pomdp.progress import POMDPClock

_IMPOSSIBLE = -1
# The names of more joint values than this would outweigh the vectors.
_MAX_SPELLED = 10_000


class MooreMachine(NamedTuple):
    """An action for each node, and `successors[node][observation]`."""

    actions: Array
    successors: Array
    start: int = 0


class ValuedMachine(NamedTuple):
    """A machine with its value at the start, or if that is not `exact`, a lower bound on it."""

    machine: MooreMachine
    value: float
    exact: bool


class VectorSet(NamedTuple):
    """Alpha vectors, each with its action and, over a finite horizon, its number of steps left."""

    vectors: Floats | Masked
    actions: Array
    steps_left: Array | None = None


def repeating(action: int, observation_count: int) -> MooreMachine:
    """The machine that takes one action for ever."""
    return MooreMachine(np.array([action]), np.zeros((1, observation_count), np.int32))


def minimised(model: BlockModel, plans: Plans) -> MooreMachine:
    """The plans as a machine in which no two nodes behave alike.

    An observation that cannot follow a node leaves the machine where it is.
    """
    actions = plans.records["action"]
    used, branches = plan_branches(model, plans.records["block"], actions)
    successors = np.full((len(actions), model.observation_count), _IMPOSSIBLE, np.int32)
    successors[used.nonzero()[0], branches["observation"]] = plans.links[used]
    machine = _quotient(MooreMachine(actions, successors))
    # The start has a block of its own, so another node may do all that it does, and more.
    actions, successors, start = machine
    agrees = (successors == successors[start]) | (successors[start] == _IMPOSSIBLE)
    start = int(np.flatnonzero(agrees.all(axis=1) & (actions == actions[start]))[-1])
    successors = np.where(successors == _IMPOSSIBLE, np.arange(len(actions))[:, None], successors)
    successors[successors == machine.start] = start
    actions, successors, start = _quotient(MooreMachine(actions, successors, start))
    order = reachable(successors, np.array([start]))
    return MooreMachine(actions[order], renumbering(order, len(actions))[successors[order]])


def _quotient(machine: MooreMachine) -> MooreMachine:
    """Moore's algorithm: split classes of nodes until each agrees on where its members lead."""
    classes, count = np.append(machine.actions, _IMPOSSIBLE).astype(np.int32), 0
    while True:
        rows = np.column_stack([classes[:-1], classes[machine.successors]])
        keys = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
        _, members, inverse = np.unique(keys, return_index=True, return_inverse=True)
        members, classes[:-1] = np.sort(members), members.argsort().argsort()[inverse]
        if len(members) == count:
            successors = classes[machine.successors[members]]
            return MooreMachine(machine.actions[members], successors, int(classes[machine.start]))
        count = len(members)


def placed(model: BlockModel, machine: MooreMachine) -> Plans:
    """One plan for each pair of node and block that a machine can reach. Vectors are zero."""
    block_count = len(block_sizes(model))
    numbers, levels = {machine.start * block_count: 0}, []
    frontier = list(numbers)
    while frontier:
        nodes, blocks = np.divmod(frontier, block_count)
        used, branches = plan_branches(model, blocks, machine.actions[nodes])
        targets = machine.successors[nodes[used.nonzero()[0]], branches["observation"]]
        keys = targets.astype(np.int64) * block_count + branches["block"]
        pairs, inverse = np.unique(keys, return_inverse=True)
        own = np.arange(len(numbers) - len(nodes), len(numbers))
        links = np.repeat(own[:, None], used.shape[1], axis=1)
        frontier = [pair for pair in pairs.tolist() if pair not in numbers]
        numbers |= {pair: number for number, pair in enumerate(frontier, len(numbers))}
        links[used] = np.array([numbers[pair] for pair in pairs.tolist()], np.int64)[inverse]
        levels.append((blocks, machine.actions[nodes], links))
    blocks, actions, links = map(np.concatenate, zip(*levels, strict=True))
    size = 100 * block_sizes(model)[blocks].sum()
    require_memory(size, "evaluating this controller", "allow it a greater loss")
    return new_plans(model, blocks, actions, links)


def machine_value(
    model: BlockModel, machine: MooreMachine, clock: POMDPClock | None = None
) -> float:
    """The expected reward of running a machine from the start."""
    return start_value(model, evaluate(model, placed(model, machine), clock=clock))


def machine_vectors(flat: FlatPOMDP, machine: MooreMachine, clock: POMDPClock) -> Floats:
    """[node][state]: the value of running a machine from each node, in each state."""
    count, model = len(machine.actions), whole(flat, clock)
    size = 100 * count * len(flat.start)
    require_memory(size, "a vector for every node", "allow the controller a greater loss")
    blocks = np.zeros(count, np.int32)
    used, branches = plan_branches(model, blocks, machine.actions)
    links = np.repeat(np.arange(count)[:, None], used.shape[1], axis=1)
    links[used] = machine.successors[used.nonzero()[0], branches["observation"]]
    plans = evaluate(model, new_plans(model, blocks, machine.actions, links), clock=clock)
    return plans.values.reshape(count, -1)


def node_vectors(model: POMDP, controller: Controller) -> AlphaVectors:
    """The exact value of each node in each state: vector i belongs to node i."""
    given = len(controller.actions), len(controller.observations)
    if given != (model.n_actions, model.n_observations):
        raise InputError(
            f"the controller has {given[0]} actions and {given[1]} observations, but the model has "
            f"{model.n_actions} and {model.n_observations}; use the model that it was made for"
        )
    if model.discount == 1:
        cause = "with discount 1 a controller has no value without a horizon"
        raise InputError(cause, remedies=[Give("discount", "X", "below 1")])
    machine = MooreMachine(controller.node_actions, controller.successors, controller.start)
    clock = POMDPClock()
    vectors = VectorSet(
        machine_vectors(flatten(model, None, clock), machine, clock), machine.actions
    )
    return named_vectors(model, vectors, controller.made_by)


def named_vectors(model: POMDP, found: VectorSet, made_by: Mapping[str, object]) -> AlphaVectors:
    """Vectors as a policy in the model's names."""
    states: Names | None = model.state_names
    if isinstance(model, FactoredPOMDP):
        made_by = {**made_by, **model._layout().record()}
        states = states if model.n_states <= _MAX_SPELLED else None
    return AlphaVectors(
        model.action_names,
        found.vectors,
        found.actions,
        states=states,
        costs=model.costs,
        steps_left=found.steps_left,
        made_by=made_by,
    )


def masked_vectors(flat: FlatPOMDP, model: BlockModel, plans: Plans, blind: Floats) -> VectorSet:
    """The plans' vectors, with their actions and steps left.

    The blind policies come too, so that a belief outside every block still gets a sound answer.
    Plans that are no better are left out: over a long horizon, they are nearly all.
    """
    groups, actions, layers = [], [], []
    states = len(flat.start) // (flat.horizon or 1)
    for members in by_block(plans, improving(model, plans, blind)):
        layer, own = np.divmod(block_states(model, plans.records["block"][members[0]]), states)
        groups.append((own, vectors_of(model, plans, members)))
        actions.append(plans.records["action"][members])
        layers.append(np.full(len(members), layer[0]))
    groups.append((np.arange(states), blind.reshape(-1, states)))
    action, layer = np.divmod(np.arange(blind.size // states), flat.horizon or 1)
    masked = Masked(groups, states, value_range(flat)[0])
    steps_left = 1 + np.concatenate([*layers, layer]) if flat.horizon else None
    return VectorSet(masked, np.concatenate([*actions, action]), steps_left)
