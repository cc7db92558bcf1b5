"""The goalie's devices, connected and under the supervisor, and how it gets into its halt pose.

Where a standing robot's camera looks.
"""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from math import acos, ceil, degrees, inf, radians

import numpy as np

from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.motion_table import MotionTable
from asobi.envs.goalie.state import FRAME_PERIOD, JOINT_PERIOD
from asobi.envs.task import Image
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors
from asobi.hardware.devices.camera import Camera, Capture, open_with_opencv
from asobi.hardware.devices.dynamixel import Humanoid
from asobi.hardware.devices.interface import Fault, Frame
from asobi.hardware.robot import Robot
from asobi.hardware.robots.goalie.subsystems import Limbs, Order
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import CameraSubsystem, Subsystem
from asobi.physics.humanoid import JOINT_ROLES, JOINTS, interpolate_keyframes
from asobi.rigs.goalie import GoalieRig

SMOOTHING = 0.5  # s; assumed. One count of the IMU's pitch is 4 cm at 3 m, which in a frame would be a kick.


class Gaze:
    """The joints' angles and the vertical, smoothed."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self.forget()

    def forget(self) -> None:
        self._count = 0
        self._time = 0.0
        self._mean = np.zeros(1)

    def take_in(self, time: float, angles: Array, up: Array) -> None:
        self._count += 1
        share = 1.0 if self._count == 1 else max(1 / self._count, min((time - self._time) / SMOOTHING, 1.0))
        self._time = time
        self._mean = self._mean + share * (np.concatenate([angles, up]) - self._mean)

    def camera(self) -> Array:
        """Its pose, if the robot is on its mark."""
        self._body.stand_on_mark(self._mean[:-3], self._mean[-3:])
        return self._body.camera()


STAND_IT_UP = "Hold the robot upright and still, with its feet on the mark. It will go slowly into its halt pose."
GETTING_UP = "Stand clear: the robot will get up."
LET_GO = "See that the robot is on its mark and faces the field. Place the ball, and stand clear."
TAKE_HOLD = "Take hold of the robot: it will go limp."

# All assumed.
TRIES = 3  # at being stood up
STRAY = radians(20)  # by which a joint that moves slowly may miss its goal
STEADYING = 0.2  # s of readings behind the head's first pose
RISEN = 0.5  # s after the last keyframe of getting up, when the result is judged

OpenCapture = Callable[[int | str], Capture]


def connectors(rig: GoalieRig, clock: Clock, open_capture: OpenCapture = open_with_opencv) -> Connectors:
    camera = rig.camera
    mode = {"width": camera.width, "height": camera.height, "rate": 1 / FRAME_PERIOD, "latency": camera.latency}
    return {
        "bus": lambda: Humanoid("bus", rig.bus, rig.joints.present, JOINT_PERIOD, clock, tilt_signs=rig.bus.tilt_signs),
        "camera": lambda: Camera("camera", camera.source, clock, open_capture=open_capture, **mode),  # type: ignore[arg-type]
    }


class GoalieRobot(Robot):
    """A shot is `get_ready`, `take_guard`, then `feel` and `order` in turns, and `stand_by`."""

    def __init__(
        self,
        rig: GoalieRig,
        motion_table: MotionTable,
        devices: Connectors,
        clock: Clock,
        operator: Operator,
        speed_cap: float = inf,
    ) -> None:
        self._devices = devices
        self._speed_cap = speed_cap
        self._rehearsal = motion_table
        self.body = Body(rig)  # the rehearsal's is an emulation's to move
        self.gaze = Gaze(self.body)
        self._standing_by = False
        self._lying = False
        super().__init__(rig, clock, operator)

    def _connect(self, exits: ExitStack) -> dict[str, Subsystem]:
        servos, camera = (exits.enter_context(closing(self._devices[name]())) for name in ("bus", "camera"))
        self.limbs = Limbs(servos, self.body, self.clock, self._speed_cap)
        self._camera = CameraSubsystem(camera)
        return {"bus": self.limbs, "camera": self._camera}

    def get_ready(self, before_asking: Callable[[], None] = lambda: None, *, may_get_up: bool = True) -> None:
        """Go into the halt pose: from where it stands, by getting up, or in the operator's hands."""
        self._standing_by = False
        if self._crouch() or (may_get_up and self._get_up() and self._crouch()):
            return
        fault = self.supervisor.fault
        request = f"It was stopped ({fault}). {STAND_IT_UP}" if fault else STAND_IT_UP
        for _ in range(TRIES):
            before_asking()
            self.supervisor.start(request)
            if self._crouch():
                return
            doubt = f"the IMU has the robot {degrees(acos(self.limbs.up[2])):.0f}° from upright"
            request = f"It stays limp, since {doubt}. {STAND_IT_UP}"
        raise Fault("bus", doubt)

    def take_guard(self, request: str = LET_GO) -> None:
        """Have the operator confirm the shot. `started` is then an exposure that is still to come."""
        self.supervisor.ask_operator(request)
        while not self.limbs.may_stand:
            self.get_ready()
            self.supervisor.ask_operator(request)
        self.gaze.forget()
        for _ in range(round(STEADYING / JOINT_PERIOD)):
            self.keep_guard()
        self.supervisor.extend_deadline()
        exposed = self.look().time
        self.started = exposed + FRAME_PERIOD * ceil((self.clock.now() - exposed) / FRAME_PERIOD)

    def keep_guard(self) -> None:
        """Be in the halt pose, or on the way there, for a period."""
        self._beat(Order(self._rehearsal.halt))

    def look_at_rest(self) -> Image:
        with self.supervisor.locked("camera"):
            self._camera.read()
            return self._camera.frame.image

    def look(self) -> Frame:
        with self.supervisor.reading("camera"):
            return self._camera.frame

    def feel(self) -> None:
        self.limbs.attend()
        with self.supervisor.reading("bus"):
            self.gaze.take_in(self.clock.now(), self.limbs.angles, self.limbs.up)

    def order(self, order: Order, period: float = JOINT_PERIOD) -> None:
        self.supervisor.submit({"bus": order}, period)

    def stand_by(self) -> None:
        """A robot that is on its feet stays as it is, since it would collapse. Any other goes limp."""
        self._standing_by = self.supervisor.running and self.limbs.upright and not self.limbs.limp
        self._lying = not self._standing_by
        if self._standing_by:
            self.order(Order(self.limbs.goals))
            self.supervisor.extend_deadline()
        else:
            self.supervisor.rest()

    def close(self) -> None:
        with self._exits, suppress(Fault):
            if self._standing_by:
                self._standing_by = False
                self.supervisor.ask_operator(TAKE_HOLD)

    def _beat(self, order: Order) -> None:
        due = self.clock.now() + JOINT_PERIOD
        self.feel()
        self.order(order)
        self.clock.sleep(due - self.clock.now())

    def _crouch(self) -> bool:
        """Whether it got into its halt pose. If not, it is limp."""
        if not self.supervisor.running:
            return False
        while self.limbs.may_stand:
            self.keep_guard()
            stray = np.abs(self.limbs.angles - self.limbs.goals) * (not self.limbs.limp)
            if stray.max() > STRAY:
                self.supervisor.rest()
                raise Fault(
                    "bus", f"{JOINT_ROLES[stray.argmax()]} is {degrees(stray.max()):.0f}° from its goal; is it held?"
                )
            if not self.limbs.limp and np.allclose(self.limbs.goals, self._rehearsal.halt):
                return True
        self.supervisor.rest()
        return False

    def _get_up(self) -> bool:
        """Play the rig's keyframes for that, if a shot has left it lying. Returns whether it did."""
        keyframes = self._rehearsal.keyframes
        lying = self._lying
        self._lying = False
        if not (keyframes.get_up and lying and not self.limbs.upright) or self.supervisor.fault:
            return False
        self.supervisor.start(GETTING_UP)
        if self.limbs.upright:  # somebody has stood it up meanwhile
            return True
        self._beat(Order(self.limbs.angles, limp=True))
        while self.limbs.held_back:
            self._beat(Order(self.limbs.angles, limp=True))
        motion = keyframes.motion(keyframes.get_up, self.body.rig.joints.present)[0]
        frames = motion["frames"][: motion["count"]]
        mirrored = bool(self.limbs.up[1] > 0)
        began = self.clock.now()
        goals = np.zeros(JOINTS)
        # It starts from how it lies. That pose is mirrored here, so that playing mirrors it back.
        frames["angles"][0] = self.limbs.angles
        interpolate_keyframes(motion, -1.0, mirrored, goals)  # type: ignore[arg-type]
        frames["angles"][0] = goals
        while (since := self.clock.now() - began) < (frames["at"] + frames["over"]).max() + RISEN:
            limp = interpolate_keyframes(motion, since, mirrored, goals)  # type: ignore[arg-type]
            self._beat(Order(goals, inf, limp))
        return True
