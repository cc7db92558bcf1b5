"""The darumasan robot's devices, connected and under the supervisor."""

from collections.abc import Callable, Mapping
from typing import Any

from asobi.envs.darumasan.perception import Raw
from asobi.envs.darumasan.state import PERIOD
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors
from asobi.hardware.devices.avatar import Avatar
from asobi.hardware.devices.button import connect_button
from asobi.hardware.devices.telescope import Telescope
from asobi.hardware.devices.voice import Voice
from asobi.hardware.robots.darumasan.arm import Reaching
from asobi.hardware.robots.darumasan.peripherals import Listening, Show, Showing
from asobi.hardware.robots.wheeled.robot import WheeledRobot, require_ports, wheeled_connectors
from asobi.hardware.safety.limits import Limits
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import Part
from asobi.hardware.safety.supervisor import TICK
from asobi.physics.geometry import Point
from asobi.rigs.darumasan import DarumasanRig


def connectors(rig: DarumasanRig, clock: Clock) -> Connectors:
    return {
        "arm": lambda: Telescope(rig.arm, TICK, clock),
        "avatar": lambda: Avatar(rig.avatar, TICK, clock),
        "button": lambda: connect_button(rig.button, rig.ros, clock),
        **wheeled_connectors(rig, clock),
    }


def check_ports(rig: DarumasanRig) -> None:
    require_ports(rig, ["arm", "button", *["avatar"] * rig.avatar.fitted])


class DarumasanRobot(WheeledRobot):
    """Its notices go to `tell`, or else to the operator. So do its words, if it is not to speak `aloud`, or cannot."""

    def __init__(
        self,
        rig: DarumasanRig,
        clock: Clock,
        operator: Operator,
        limits: Limits,
        *,
        dry_run: bool = False,
        aloud: bool = False,
        tell: Callable[[str], None] | None = None,
    ) -> None:
        arm = rig.arm.model_copy(update={"speed": min(rig.arm.speed, limits.speed)})
        rig = rig.model_copy(update={"arm": arm})
        self._rig = rig
        self._dry_run = dry_run
        self._tell = tell or operator.announce
        self._told_to_drive = False
        voice: Connectors = {"voice": lambda: Voice(rig.avatar.voice if aloud else "text", self._tell)}
        super().__init__(rig, rig.field.area, voice | connectors(rig, clock), clock, operator, limits, dry_run=dry_run)

    def _own_parts(self, devices: Mapping[str, Any]) -> dict[str, Part]:
        self.arm = Reaching(devices["arm"], self.driving, self._rig, self.clock, contact=self.limits.contact)
        self.avatar = Showing(devices["avatar"], devices["voice"])
        self.button = Listening(devices["button"])
        return {"arm": self.arm, "avatar": self.avatar, "button": self.button}

    def run_on(self, facing: Point, pause: float) -> None:
        """Start another game from where the robot stands, after a notice and a pause in which the stop key works.

        In a closed field the operator is asked instead, since somebody may have come in.
        """
        if self.limits.confirmation:
            self.start("The next game is ready.", 0j, facing)
            return
        self.rest()
        self.supervisor.resume()
        if pause:
            self._tell(f"The next game starts in {pause:g} s. Any key stops the robot.")
            self.hold(0.0, pause)
        self._set_out(0j, facing)

    def _set_out(self, position: Point, facing: Point) -> None:
        if not (self.arm.state.homed or self._dry_run):
            self._tell("Homing the arm.")
        while not (self.arm.ready or self._dry_run):
            self.hold(0.0, PERIOD)
        self.supervisor.wait_for_policy()
        self._take_press()  # one from before the game is no tag
        super()._set_out(position, facing)

    def hold(self, extension: float, seconds: float) -> None:
        """Stand still, with the arm at an `extension`."""
        for _ in range(round(seconds / PERIOD)):
            self._submit((0.0, 0.0), extension, None, PERIOD)
            self.clock.sleep(PERIOD)
        self.supervisor.check()

    def drive(self, command: tuple[Any, ...], period: float) -> None:
        twist, extension, show = command
        self._submit(twist, extension, Show(*show), period)
        self.avatar.speak(Show(*show))

    def _submit(self, twist: tuple[float, float], extension: float, show: Show | None, period: float) -> None:
        self._told_to_drive = any(twist)
        # The servos wait for the tick, so that each bus has one write in each.
        self.supervisor.submit({"driving": twist, "arm": extension, "avatar": show}, period, at_once=["driving"])

    def held_back(self) -> list[str]:
        return list(filter(None, [self.driving.held_back * self._told_to_drive, self.arm.held_back]))

    def raw(self) -> Raw:
        return Raw(*self.view(), self.extension(), self._take_press())

    def extension(self) -> float:
        """A dry run cannot home the arm, so it is taken to be in."""
        return 0.0 if self._dry_run else self.arm.state.extension

    def facing(self) -> Point:
        """By the odometry."""
        with self.supervisor.holding("driving"):
            return self.driving.motion(self.clock.now()).facing

    def _take_press(self) -> bool:
        with self.supervisor.reading("button"):
            return self.button.take_press()
