"""Words for the monitor's controller: how much evidence it wants before it deliberates."""

from bdi_pomdp.policies.controller import Controller

# What the first look shows, what each look after it shows, and that in words.
_EVIDENCE = (
    ("goal", "goal", "the goal, and nothing near"),
    ("goal+near", "goal+near", "the goal, and a different near hole each time"),
    ("goal+near", "goal+near+again", "the goal, and the same near hole"),
    ("near", "near+again", "no goal, and the same near hole"),
    ("far", "far+again", "no goal, and the same far hole"),
    ("nothing", "nothing", "no hole at all"),
)


def describe_monitor(controller: Controller) -> list[str]:
    """Play scripted looks to the controller, on a long trip."""
    settings = controller.made_by["settings"]
    trip = max(1, int(0.7 * settings.get("grid", 2) * settings.get("accessibility", 1)))
    lines = [f"On a trip of {trip} moves, if its looks keep showing:"]
    for first, later, words in _EVIDENCE:
        deliberates, looks = _play(controller, trip, first, later)
        counted = f"{looks} look{'s' * (looks != 1)}"
        reply = f"deliberates after {counted}" if deliberates else f"keeps its plan ({counted})"
        lines.append(f"  {words}: it {reply}")
    return lines


def _play(controller: Controller, trip: int, first: str, later: str) -> tuple[bool, int]:
    """Whether it deliberates before the trip ends, and how many looks it has had by then."""
    node = controller.start
    for sight in ("far", "far+again", "far+again"):
        if not controller.action(node).startswith("deliberate"):
            node = controller.step(node, f"0:{sight}")
    looks = 0
    for left in range(trip - 1, 0, -1):
        blind = controller.action(node).endswith("blind")
        node = controller.step(node, f"{left}:{'blind' if blind else later if looks else first}")
        looks += not blind
        if controller.action(node).startswith("deliberate"):
            return True, looks
    return False, looks
