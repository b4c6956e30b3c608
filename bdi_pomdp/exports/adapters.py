"""What the nodes for BehaviorTree.CPP and the action for Jason share."""

from collections.abc import Sequence

from bdi_pomdp.common.arguments import whole_number
from bdi_pomdp.common.csv_cells import TRUTH_PAIRS, csv_line, guarded
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.exports.lookup import Lookup, lookup_of
from bdi_pomdp.exports.target import Target
from bdi_pomdp.policies.age_table import AgeTable
from bdi_pomdp.policies.base import HAS_PLAN, LOG_ROLES, META_ACTIONS, MOVES, Policy
from bdi_pomdp.policies.features import Binned
from bdi_pomdp.policies.space import StateSpace
from bdi_pomdp.policies.table import Table


def interval_table(interval: int, features: Sequence[str]) -> Table:
    """The policy of one who has none yet: plan again every so many decisions."""
    interval = whole_number("interval", interval, most=10**9)
    return Table.from_choices(
        StateSpace([Binned(MOVES, [interval])]),
        META_ACTIONS,
        [0, 1],
        {"interval": interval},
        inputs=list(dict.fromkeys([MOVES, *features])),
    )


def lookup_for(policy: Policy, target: Target) -> Lookup:
    """The policy's look-up, with a field for each feature that the target's adapter takes."""
    if not target.adapter:
        return lookup_of(policy)
    if not (isinstance(policy, Table | AgeTable) and policy.reconsiders):
        raise InputError(
            f"the adapter {target.adapter} needs a table whose actions are act and deliberate, "
            f"not {policy!r}"
        )
    if clash := [name for name in target.features if name in LOG_ROLES]:
        raise InputError(f"a log has its own column {clash[0]!r}; give the feature another name")
    names = list(dict.fromkeys([HAS_PLAN, MOVES, *target.features, *policy.features]))
    lookup = lookup_of(policy, names)
    # The fields are the log's columns, in an order that a policy learned from that log keeps.
    fields = {each.name: each for each in lookup.fields}
    untaken = [each.name for each in lookup.fields if each.tested and each.name not in names]
    lookup.fields = [fields[name] for name in names + untaken]
    columns = [name if name.isidentifier() else guarded(name) for name in names + untaken]
    lookup.arrays["log_header"] = [csv_line([LOG_ROLES[0], *columns, *LOG_ROLES[1:]])]
    lookup.arrays["truth_words"] = [word for pair in TRUTH_PAIRS for word in pair]
    return lookup
