"""`export`: a policy in another format."""

from collections.abc import Sequence
from pathlib import Path

from bdi_pomdp.common.arguments import one_of, split_names
from bdi_pomdp.common.errors import Give, InputError
from bdi_pomdp.common.files import PathLike, require_path
from bdi_pomdp.exports.adapters import interval_table
from bdi_pomdp.exports.target import ADAPTER_SUFFIXES, Target
from bdi_pomdp.formats.policies.suffixes import as_policy, policy_format, write_policy
from bdi_pomdp.policies.base import Policy, PolicyLike


def export(
    policy: PolicyLike | None,
    output: PathLike,
    *,
    adapter: str | None = None,
    interval: int | None = None,
    features: str | Sequence[str] | None = None,
    package: str | None = None,
) -> None:
    """Write a policy in another format.

    Args:
        policy: a policy, its file, or what `learn` or a POMDP's `solve` returned.
        output: the file to write. Any policy can be .json, .npz, or code with no dependencies:
            .py, .hpp (C++17) or .java. Alpha vectors can also be .alpha or .policy, and a
            controller .pg or .dot.
        adapter: "behaviortree" adds nodes for BehaviorTree.CPP to a .hpp file, and "jason" makes
            a .java file an internal action for Jason.
        interval: for an adapter with no policy yet, plan again every so many decisions.
        features: what an adapter takes and logs, beside the policy's own features.
        package: of a Java class. By default, the folders below src/main/java or src/java.

    Example:
        >>> import runpy
        >>> import bdi_pomdp as bp
        >>> bp.export(bp.compile(grid=3), "when.py")
        >>> reconsider = runpy.run_path("when.py")["reconsider"]
        >>> reconsider(agent=(0, 0), intention=None, closest=(0, 1))
        True
        >>> bp.export(None, "when.hpp", adapter="behaviortree", interval=10, features=["blocked"])
    """
    adapter = None if adapter is None else one_of("adapter", adapter, ADAPTER_SUFFIXES)
    target = Target(Path(require_path(output)), adapter, _names(features), package)
    target.check()
    policy_format(output, target)
    found = _policy(policy, interval, target)
    write_policy(found, output, with_account(target, found))


def with_account(target: Target, policy: Policy) -> Target:
    """Add what `explain` says of a compiled policy, where the file begins with its rules."""
    if not (target.has_heading and "model" in policy.made_by):
        return target
    # Worlds are slow to import, and most exports need none.
    from bdi_pomdp.api.explaining import model_of

    model = model_of(policy)
    account = model.account(policy, None, None) if model else None
    return target._replace(account=tuple(account.lines)) if account else target


def _names(features: str | Sequence[str] | None) -> tuple[str, ...]:
    names = tuple(split_names(features) if isinstance(features, str) else features or ())
    if not all(isinstance(name, str) and name for name in names):
        raise InputError(f"features should be names, not {features!r:.80}", setting="features")
    return names


def _policy(given: PolicyLike | None, interval: int | None, target: Target) -> Policy:
    if interval is None:
        if given is None:
            instead = Give("interval", "N", "with an adapter")
            raise InputError("there is nothing to export", remedies=["name a policy", instead])
        return as_policy(given)
    if given is not None:
        raise InputError("an interval stands in for a policy; give one or the other")
    if not target.adapter:
        raise InputError("only an adapter counts an interval", remedies=[Give("adapter", "NAME")])
    return interval_table(interval, target.features)
