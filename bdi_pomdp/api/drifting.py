"""`drift`: whether the world has changed since a policy was learned."""

from collections.abc import Mapping, Sequence

from bdi_pomdp.common.arguments import split_names
from bdi_pomdp.common.errors import InputError, unknown
from bdi_pomdp.formats.policies.suffixes import as_policy
from bdi_pomdp.learning.drift import sources
from bdi_pomdp.learning.drift.sources import Log, Source
from bdi_pomdp.learning.drift.verdict import Drift, judge
from bdi_pomdp.policies.base import PolicyLike


def drift(
    policy: PolicyLike,
    seen: Source | Sequence[Source],
    *,
    reference: Log | None = None,
    ignore: str | Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Drift:
    """Compare what a policy meets in service with what it was learned on.

    Args:
        policy: a learned table, its file, or what `learn` returned.
        seen: a file of counts, a counter, or a log as a file or a DataFrame. A list is added up.
        reference: a log to compare with, in place of what the policy records.
        ignore: features whose changes do not matter.
        columns: the logs' names for episode, choice, reward, duration or timestamp.
        decimal: the logs' decimal mark, "point" or "comma", where it is in doubt.
        encoding: the logs' encoding, such as "cp1251".

    Returns:
        The `verdict`, whether to `learn_again`, the features that `moved`, and the share of the
        decisions that are `unfamiliar`. `print` shows them in words.

    Example:
        >>> import bdi_pomdp as bp
        >>> bp.drift(bp.learn(logs=log), log).learn_again
        False
    """
    table = sources.learned_table(as_policy(policy))
    ignored = split_names(ignore) if isinstance(ignore, str) else list(ignore)
    for name in ignored:
        if name not in table.features:
            raise InputError(f"in ignore: {unknown('feature', name, table.features)}")
    options = sources.LogOptions(columns, decimal, encoding)
    before = sources.reference_of(table, reference, options)
    given = seen if isinstance(seen, list | tuple) else [seen]
    return judge(table, before, sources.total(given, table, before, options), ignored)
