"""`export`: a policy for use anywhere, in the format that the file's suffix names."""

from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.policies.suffixes import as_policy, policy_format, write_policy
from bdi_pomdp.policies.base import PolicyLike


def export(policy: PolicyLike, output: PathLike) -> None:
    """Write a policy in another format.

    Args:
        policy: a policy, its file, or what `learn` or a POMDP's `solve` returned.
        output: the file to write. Any policy can be .json, .py (a module that needs only the
            standard library) or .npz. Alpha vectors can also be .alpha or .policy, and a
            controller .pg or .dot.

    Example:
        >>> import runpy
        >>> import bdi_pomdp as bp
        >>> bp.export(bp.compile(grid=3), "when.py")
        >>> reconsider = runpy.run_path("when.py")["reconsider"]
        >>> reconsider(agent=(0, 0), intention=None, closest=(0, 1))
        True
    """
    policy_format(output)
    write_policy(as_policy(policy), output)
