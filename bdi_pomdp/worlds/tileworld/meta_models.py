"""Tileworld's meta-level models by name, and what each needs."""

from typing import Any

from bdi_pomdp.common.arguments import one_of
from bdi_pomdp.common.errors import InputError
from bdi_pomdp.common.memory import require_memory
from bdi_pomdp.worlds.tileworld.abstraction import state_space
from bdi_pomdp.worlds.tileworld.settings import TileworldSettings

# Per agent step. The paper's table is the same at any discount, and a low one is solved soonest.
DISCOUNTS = {"cost-aware": 0.97, "paper": 0.5, "monitor": 0.97}
MAX_GRID = 100

_HOLES = ("grid", "gestation", "life", "dynamism")
_AGENT = ("planning_cost", "accessibility", "determinism", "sensing_cost")
_SETTINGS_READ = {
    "cost-aware": (*_HOLES, *_AGENT),
    "paper": ("grid",),
    "monitor": (*_HOLES, *_AGENT, "noise"),
}


def model_name(name: str) -> str:
    return one_of("model", name, DISCOUNTS)


def settings_read(name: str, settings: TileworldSettings) -> dict[str, Any]:
    """The settings on which a model depends, as JSON values."""
    return settings.model_dump(include=set(_SETTINGS_READ[name]))


def require_room(name: str, settings: TileworldSettings, vectors: int = 1) -> None:
    """Refuse a grid whose model does not fit, with so many vectors of values."""
    grid = settings.grid
    if name != "monitor":
        parts, cells, closest = state_space(grid).shape
        # A row holds the values, a byte and a bit for each choice, and its ring tables.
        row = closest * (8 * vectors + 1.125) + 8 * (grid + 4)
        require_memory(
            parts * cells * row + 32 * cells**2,
            f"the {name} model for grid {grid}",
            "choose a smaller grid, or use `learn`, whose cost does not grow with the grid",
        )
    if grid > MAX_GRID:
        raise InputError(f"grid {grid} is over the limit of {MAX_GRID} for models; use `learn`")


def model_discount(name: str, discount: float | None) -> float:
    if discount is None:
        return DISCOUNTS[name]
    if not (isinstance(discount, float) and 0 < discount < 1):
        raise InputError(f"discount should be above 0 and below 1, not {discount!r}")
    return discount


def meta_model(
    name: str,
    settings: TileworldSettings,
    discount: float | None = None,
    threads: int | None = None,
) -> Any:
    """The Bellman operator of `cost-aware` or `paper`, or the POMDP of `monitor`."""
    name = model_name(name)
    discount = model_discount(name, discount)
    require_room(name, settings)
    if name == "paper":
        from bdi_pomdp.worlds.tileworld.paper_model import PaperModel

        return PaperModel(settings.grid, discount, threads=threads)
    if name == "monitor":
        from bdi_pomdp.worlds.tileworld.monitor_model import monitor_model

        return monitor_model(settings, discount)
    from bdi_pomdp.worlds.tileworld.cost_aware_model import CostAwareModel

    return CostAwareModel(settings, discount, threads=threads)
