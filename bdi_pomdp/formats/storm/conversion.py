"""Turn a model that Storm has built into ours."""

import math
import tarfile
import tempfile
import warnings
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from bdi_pomdp.common.errors import InputError, Note, unknown
from bdi_pomdp.formats.storm.library import StormObject, stormpy
from bdi_pomdp.formats.storm.properties import STEPS, Property
from bdi_pomdp.models.mdp import MDP
from bdi_pomdp.models.names import Names
from bdi_pomdp.models.operator import Choices, Values
from bdi_pomdp.models.pair_list import PairList, Remedies, require_size
from bdi_pomdp.models.pairs import Mask

_REMEDIES = Remedies("give it a command", "remove the command")


class Valuations(Sequence[str]):
    """Each state as the values of its variables, such as `x=1,done=false`."""

    def __init__(self, columns: dict[str, NDArray[Any]], count: int) -> None:
        self._columns, self._count = columns, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, state: Any) -> Any:
        if isinstance(state, slice):
            return tuple(self[each] for each in range(self._count)[state])
        return ",".join(f"{name}={str(at[state]).lower()}" for name, at in self._columns.items())


def require_solvable(kind: StormObject) -> None:
    """Refuse a type of model, as any of Storm's enumerations has it, other than MDP or DTMC."""
    if kind.name.upper() not in ("MDP", "DTMC"):
        raise InputError(f"the model is of type {kind.name}, and only MDP and DTMC are solved")


def convert(built: StormObject, asked: Property | None, transient: Collection[str] = ()) -> MDP:
    """The model, with what `solve` needs to answer the property. `transient` names no state."""
    require_size(built.nr_transitions, built.nr_choices)
    first_choice, matrix = _transitions(built)
    size = built.nr_states
    state = np.repeat(np.arange(size, dtype=np.int32), np.diff(first_choice))
    actions, action = _actions(built, state, first_choice)
    reward = _rewards(built, asked, state)
    listing = PairList(
        _states(built, transient), actions, state, action, np.arange(len(state)), [matrix], reward
    )
    listing.remedies = _REMEDIES
    if actions.given:
        listing = listing.select(np.lexsort((action, state)))
    labels = {
        label: _mask(built.labeling.get_states(label), size)
        for label in sorted(built.labeling.get_labels())
    }
    start = labels["init"] / labels["init"].sum() if labels.get("init", np.zeros(0)).any() else None
    query = dict(asked.query) if asked else {}
    if asked and asked.goal is not None:
        query["goal"] = goal = _satisfying(built, asked.goal, labels)
        if asked.stay is not None and not (stay := _satisfying(built, asked.stay, labels)).all():
            query["avoid"] = ~stay & ~goal
            # A goal that is reached too early cannot be passed through.
            if asked.bound and (asked.bound[0] or asked.strict[0]):
                listing.ended = np.flatnonzero(goal & ~stay)
    if asked and asked.bound and reward is not None:
        query["cost_bound"] = _cost_bound(asked.bound, asked.strict, reward)
    model = MDP.from_pair_list(listing, asked.discount if asked else 1.0, None, start, costs=True)
    model.labels, model.query, model.question = labels, query, asked.question if asked else None
    return model


def _transitions(built: StormObject) -> tuple[Choices, sparse.csr_array]:
    """Where each state's choices begin, and their matrix.

    stormpy hands out a matrix one entry at a time. Its UMB archive holds the raw arrays.
    """
    io = stormpy().io
    options = io.UmbExportOptions()
    options.compression = io.CompressionMode.NO_COMPRESSION
    options.value_type = io.UmbExportValueType.DOUBLE
    options.allow_choice_labeling_as_actions = options.allow_choice_origins_as_actions = False
    with tempfile.TemporaryDirectory() as folder:
        io.export_to_umb(built, path := Path(folder, "model.umb"), options=options)
        with tarfile.open(path) as archive:
            members = {member.name: member for member in archive}

        def array(name: str, dtype: str, count: int) -> NDArray[Any]:
            if (member := members.get(f"{name}.bin")) is None:
                return np.arange(count)  # Offsets are left out where each group has one member.
            return np.fromfile(path, dtype, member.size // 8, offset=member.offset_data)

        starts = array("choice-to-branches", "<i8", built.nr_choices + 1).astype(np.int32)
        targets = array("branch-to-target", "<i8", 0).astype(np.int32)
        entries = array("branch-to-probability", "<f8", 0), targets, starts
        matrix = sparse.csr_array(entries, shape=(built.nr_choices, built.nr_states))
        return array("state-to-choices", "<i8", built.nr_states + 1), matrix


def _states(built: StormObject, transient: Collection[str]) -> Names:
    columns = {}
    for variable in (
        built.state_valuations.get_all_variables() if built.has_state_valuations() else ()
    ):
        if variable.name in transient:
            continue
        if variable.has_boolean_type():
            values = _mask(built.state_valuations.get_boolean_values(variable), built.nr_states)
        elif variable.has_integer_type():
            wide = np.array(built.state_valuations.get_int64_values(variable))
            values = wide.astype(np.min_scalar_type(-1 - np.abs(wide).max()))
        else:
            continue  # Only rewards are real numbers, and they are no part of a state.
        # Storm's own variables begin with _, and most of them never change.
        if not variable.name.startswith("_") or (values != values[0]).any():
            columns[variable.name] = values
    if not columns:
        return Names("state", built.nr_states)
    return Names.on_demand("state", Valuations(dict(sorted(columns.items())), built.nr_states))


def _actions(built: StormObject, state: Choices, first_choice: Choices) -> tuple[Names, Choices]:
    """Choices are named by their labels, and by `label#2` and so on where a state repeats one.

    Without any labels, they are numbered from 0 in each state.
    """
    labels = sorted(built.choice_labeling.get_labels()) if built.has_choice_labeling() else []
    label = np.zeros(len(state), np.int64)
    for number, each in enumerate(labels, start=1):
        label[_mask(built.choice_labeling.get_choices(each), len(state))] = number
    if not label.any():
        action = (np.arange(len(state)) - first_choice[state]).astype(np.int32)
        return Names("action", int(action.max()) + 1), action
    keys = state * np.int64(len(labels) + 1) + label
    order = np.argsort(keys, kind="stable")
    repeat = np.empty_like(order)
    repeat[order] = np.arange(len(order)) - np.searchsorted(keys[order], keys[order])
    kinds, kind_of = np.unique(label << 32 | repeat, return_inverse=True)
    texts = ["", *labels]
    names = [
        texts[number] + f"#{count + 1}" * bool(count or not number)
        for number, count in (divmod(kind, 2**32) for kind in kinds.tolist())
    ]
    return Names("action", len(names), names), kind_of.astype(np.int32)


def _rewards(built: StormObject, asked: Property | None, state: Choices) -> Values | None:
    """What each choice earns, by the reward structure that the property names."""
    name, parts = (asked.reward, asked.parts) if asked else ("", None)
    if name == STEPS:
        return np.ones(len(state))
    structures = built.reward_models
    if name is None or not (asked or structures):
        return None
    if not name and len(structures) > 1 and "" not in structures:
        name = min(structures)
        cause = f"the model has the reward structures {', '.join(sorted(structures))}"
        remedy = f'name one in the property, as in R{{"{name}"}}min=? [...]'
        if asked:
            raise InputError(cause, remedies=[remedy])
        warnings.warn(
            Note(f"{cause}, and took {name}", remedies=[f"for another, {remedy}"]), stacklevel=2
        )
    if not name and len(structures) == 1:
        (name,) = structures
    if name not in structures:
        raise InputError(unknown("reward structure", name, structures))
    structure, reward = structures[name], np.zeros(len(state))
    if structure.has_transition_rewards:
        raise InputError(
            "rewards on transitions are not read; call reduce_to_state_based_rewards() on the model"
        )
    if structure.has_state_rewards and (parts is None or "exit" in parts):
        reward += np.array(structure.state_rewards, float)[state]
    if structure.has_state_action_rewards and (parts is None or "steps" in parts):
        reward += np.array(structure.state_action_rewards, float)
    return reward


def _satisfying(built: StormObject, formula: StormObject, labels: dict[str, Mask]) -> Mask:
    """The states in which a Boolean formula of labels holds."""
    for label in str(formula).split('"')[1::2]:
        if label not in labels:
            raise InputError(unknown("label", label, labels))
    holding = stormpy().model_checking(built, formula).get_truth_values_vector()
    return _mask(holding, built.nr_states)


def _cost_bound(
    bound: tuple[float, float], strict: tuple[bool, bool], reward: Values
) -> float | tuple[float, float]:
    """With both ends included."""
    least, most = bound
    whole = not (reward % 1).any()
    if strict[0]:
        least = math.floor(least) + 1 if whole else least + 1e-9 * max(1, least)
    if strict[1]:
        most = math.ceil(most) - 1 if whole else most - 1e-9 * max(1, most)
    return (least, most) if least else most


def _mask(bits: StormObject, size: int) -> Mask:
    mask = np.zeros(size, bool)
    mask[np.fromiter(bits, np.int64, bits.get_number_of_set_bits())] = True
    return mask
