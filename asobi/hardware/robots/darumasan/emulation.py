"""The darumasan robot's devices as emulators."""

from contextlib import ExitStack, closing
from typing import Any

from asobi.envs.darumasan.bullet import Gesture, Scene
from asobi.hardware.emulators.button import emulate_button
from asobi.hardware.emulators.interface import Emulator
from asobi.hardware.emulators.joints import AvatarEmulator, Rack, TelescopeEmulator
from asobi.hardware.robots.wheeled.emulation import WheeledEmulation
from asobi.rigs.darumasan import SHORTEST_EXTENSION, DarumasanRig


class _Arm(TelescopeEmulator):
    """The rack drives the scene's tip, and feels what pushes it back."""

    def __init__(self, emulation: "Emulation", rig: DarumasanRig, rack: Rack | None) -> None:
        super().__init__(rig.arm, rack)
        self._emulation = emulation
        self.error = 0.0
        """m by which the tip, once out, goes farther than the rack would have it."""

    def advance(self, now: float) -> None:
        tip = self._emulation.scene.arm
        self.rack.push(tip.force)
        super().advance(now)
        extension = self.extension
        tip.drive_to(extension + self.error * min(extension / SHORTEST_EXTENSION, 1.0))


class Emulation(WheeledEmulation[DarumasanRig, Scene]):
    """`arm`, `button` and, if it is fitted, `avatar` have the handles for faults. A `rack` may differ from the rig."""

    def __init__(
        self,
        rig: DarumasanRig,
        *,
        realtime: bool = False,
        rack: Rack | None = None,
        believed: DarumasanRig | None = None,
    ) -> None:
        self._rack = rack
        super().__init__(rig, realtime=realtime, believed=believed)

    def _empty_scene(self) -> Scene:
        return Scene.empty(self._engine, self.true_rig)

    def _scene_of(self, scenario: Any, key: Any) -> Scene:
        self._motors = scenario["motors"].copy()
        self.arm.error = float(scenario["arm_error"])
        return Scene(self._engine, self.true_rig, scenario, key, noise=1.0)

    def _own_emulators(self, exits: ExitStack) -> dict[str, Emulator]:
        rig = self.true_rig
        self.arm = exits.enter_context(closing(_Arm(self, rig, self._rack)))
        self.button = exits.enter_context(closing(emulate_button(rig.button, rig.ros)))
        self.avatar = exits.enter_context(closing(AvatarEmulator(rig.avatar))) if rig.avatar.fitted else None
        return {"arm": self.arm, "button": self.button} | ({"avatar": self.avatar} if self.avatar else {})

    def leave_robot(self, scenario: Any) -> None:
        """Change a row of `Scenario` so that it has the same robot as now, just where it truly is."""
        with self.paused() as scene:
            scenario["robot"] = scene.pose()
            scenario["motors"] = self._motors
            scenario["arm_error"] = self.arm.error

    def follow(self, truth: Any, show: tuple[Any, ...], period: float) -> None:
        """Have the people do over the next `period` seconds what a row of `Truth` says."""
        with self.paused() as scene:
            scene.send_people(truth["people"], period)
            scene.gesture = Gesture(*show[: len(Gesture._fields)])
            if truth["button"]:
                self.button.press()
