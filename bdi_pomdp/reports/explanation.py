"""What any policy does: in words, and for a controller also as a drawing."""

from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.files import PathLike
from bdi_pomdp.formats.policies.suffixes import write_policy
from bdi_pomdp.formats.text import format_suffix
from bdi_pomdp.policies.base import Description, Policy
from bdi_pomdp.policies.controller import Controller


def describe_policy(policy: Policy, output: PathLike | None = None) -> Description:
    """`output` is a .png, .svg, .pdf or .dot file to draw a controller in."""
    if output is None:
        return policy.describe()
    if not isinstance(policy, Controller):
        raise InputError("only compiled tables and controllers can be drawn; leave out the output")
    if format_suffix(output) == ".dot":
        write_policy(policy, output)
    else:
        from bdi_pomdp.reports.controller import draw_controller
        from bdi_pomdp.reports.style import save_figure

        save_figure(draw_controller(policy), output)
    return policy.describe()
