"""The NASA Tileworld's meta-level model. The code that builds it is imported on use."""

from typing import TYPE_CHECKING, cast

from bdi_pomdp.policies.base import Policy
from bdi_pomdp.policies.controller import Controller
from bdi_pomdp.worlds.meta_model import MetaModel
from bdi_pomdp.worlds.nasa import controller
from bdi_pomdp.worlds.nasa.settings import NasaSettings

if TYPE_CHECKING:
    from bdi_pomdp.models.pomdp import POMDP
    from bdi_pomdp.worlds.nasa.world import NasaTileworld


class Errands(MetaModel):
    """Its discount is for one errand, so that values are of one size under any costs."""

    name, agent_name = "errands", "compiled"
    reads = tuple(name for name in NasaSettings.model_fields if name not in ("steps", "gust"))
    discount, tolerance, cached = 0.7, 5e-3, True
    # With long legs and very dear looks, the upper bound falls too slowly to wait for.
    time_limit = 120

    def build(self, world: "NasaTileworld", discount: float, threads: int | None) -> "POMDP":
        from bdi_pomdp.worlds.nasa.errand_model import errand_model

        return errand_model(world.settings, discount)

    def recognises(self, policy: Policy) -> bool:
        """It is known by its names, whatever its record."""
        if not (isinstance(policy, Controller) and {*policy.actions} <= {*controller.ACTIONS}):
            return False
        needed = {controller.observation(stage, controller.GOOD) for stage in controller.STAGES}
        return needed <= {*policy.observations}

    def follow(self, policy: Policy, world: "NasaTileworld") -> controller.ControllerFollower:
        return controller.ControllerFollower(cast(Controller, policy))

    def explain(self, policy: Policy) -> str:
        return "\n".join(controller.describe(cast(Controller, policy)))
