"""What the operator of a rehearsal does for any wheeled robot."""

from functools import partial
from typing import Any

from asobi.hardware.scripted_operator import Script
from asobi.hardware.wheeled import commissioning
from asobi.hardware.wheeled.emulation import WheeledEmulation
from asobi.hardware.wheeled.robot import fitted_lidars

POLE_RADIUS = 0.03  # m


def wheeled_script(emulation: WheeledEmulation[Any, Any]) -> Script:
    """They measure the true robot, and put the pole where they are asked to."""
    true = emulation.true_rig

    def take_pole_away() -> None:
        with emulation.paused() as scene:
            scene.remove_pole()

    def stand_pole(spot: complex, height: float) -> None:
        with emulation.paused() as scene:
            position, facing = scene.pose()
            scene.place_pole(position + facing * spot, POLE_RADIUS, height)

    script: dict[str, Any] = {
        commissioning.RADIUS: lambda: 1000 * true.base.radius,
        commissioning.CLEAR_THE_FLOOR: take_pole_away,
        commissioning.GOING_SILENT: take_pole_away,
        commissioning.UNCOVER: emulation.covered.clear,
    }
    for name in fitted_lidars(emulation.rig):
        script[commissioning.ask_height(name)] = partial(float, 1000 * getattr(true, name).height)
        script[commissioning.ask_to_cover(name)] = partial(emulation.covered.add, name)
        for spot in commissioning.pole_spots(emulation.rig.base):
            height = commissioning.pole_height(emulation.rig, name)
            script[commissioning.ask_for_pole(emulation.rig, name, spot)] = partial(stand_pole, spot, height)
    return script
