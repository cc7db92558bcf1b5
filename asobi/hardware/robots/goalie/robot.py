"""The goalie's devices, connected and under the supervisor, and how the robot gets into its halt pose."""

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from math import acos, ceil, degrees, inf, radians

import numpy as np

from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.get_up import BLOCKED_ERROR, BLOCKED_TIME, GetUpMotion, next_motion, usable_keyframes
from asobi.envs.goalie.motion_table import MotionTable
from asobi.envs.goalie.state import FRAME_PERIOD, JOINT_PERIOD, as_rows
from asobi.envs.task import Image
from asobi.hardware.clock import Clock
from asobi.hardware.commissioning.inspection import Connectors
from asobi.hardware.devices.camera import Camera, Capture, open_with_opencv
from asobi.hardware.devices.dynamixel import Humanoid
from asobi.hardware.devices.interface import Fault, Frame
from asobi.hardware.robot import Robot
from asobi.hardware.robots.goalie.subsystems import JointCommand, Limbs
from asobi.hardware.safety.operators import Operator
from asobi.hardware.safety.subsystem import CameraSubsystem, Subsystem
from asobi.physics.humanoid import JOINT_ROLES, JOINTS, interpolate_keyframes
from asobi.rigs.goalie import GoalieRig

# What the operator is asked to confirm.
STAND_IT_UP = "Hold the robot upright and still, with its feet on the mark. It will go slowly into its halt pose."
GETTING_UP = "Stand clear: the robot will get up."
PLACE_THE_BALL = "See that the robot is on its mark and faces the field. Place the ball, and stand clear."
TAKE_HOLD = "Take hold of the robot: it will go limp."

# All assumed.
STAND_UP_TRIES = 3  # how often the operator is asked to stand the robot up
MAX_FOLLOWING_ERROR = radians(20)  # by which a joint that moves slowly may miss its goal
POSE_TIME_CONSTANT = 0.5  # s, of the filter on the camera's pose
POSE_AVERAGING_TIME = 0.2  # s of readings that are averaged for the camera's first pose

OpenCapture = Callable[[int | str], Capture]


def connectors(rig: GoalieRig, clock: Clock, open_capture: OpenCapture = open_with_opencv) -> Connectors:
    """A function that connects each of the robot's devices."""

    def connect_bus() -> Humanoid:
        return Humanoid("bus", rig.bus, rig.servos(), JOINT_PERIOD, clock, tilt_signs=rig.bus.tilt_signs)

    def connect_camera() -> Camera:
        return Camera(
            "camera",
            rig.camera.source,
            clock,
            width=rig.camera.width,
            height=rig.camera.height,
            rate=1 / FRAME_PERIOD,
            latency=rig.camera.latency,
            open_capture=open_capture,
        )

    return {"bus": connect_bus, "camera": connect_camera}


class CameraPoseFilter:
    """Estimates the pose of a standing robot's camera, by low-pass filtering the joints' angles and the up direction.

    One count of the IMU's pitch moves a ball at 3 m by 4 cm. From one frame to the next, that would look like a kick.
    """

    def __init__(self, body: Body) -> None:
        self._body = body
        self.reset()

    def reset(self) -> None:
        self._count = 0
        self._time = 0.0
        self._mean = np.zeros(1)

    def update(self, time: float, angles: Array, up: Array) -> None:
        """Add a reading. The first few are averaged with equal weights."""
        self._count += 1
        if self._count == 1:
            weight = 1.0
        else:
            low_pass_weight = min((time - self._time) / POSE_TIME_CONSTANT, 1.0)
            weight = max(1 / self._count, low_pass_weight)
        self._time = time
        self._mean = self._mean + weight * (np.concatenate([angles, up]) - self._mean)

    def pose(self) -> Array:
        """The camera's 4 x 4 pose in the field's frame, assuming that the robot is on its mark."""
        angles = self._mean[:-3]
        up = self._mean[-3:]
        self._body.stand_on_mark(angles, up)
        return self._body.camera()


class GoalieRobot(Robot):
    """The humanoid robot. `speed_cap` is in m/s; see `Limbs`.

    For each shot, call `get_ready` and `confirm_shot`, then `read_joints` and `submit` in turns, and then `stand_by`.
    """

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
        self._motion_table = motion_table
        self.body = Body(rig)  # not the motion table's body, which an emulation moves
        self.camera_filter = CameraPoseFilter(self.body)
        self._standing_by = False
        self._left_limp = False  # by the last shot
        super().__init__(rig, clock, operator)

    def _connect(self, exits: ExitStack) -> dict[str, Subsystem]:
        servos = exits.enter_context(closing(self._devices["bus"]()))
        camera = exits.enter_context(closing(self._devices["camera"]()))
        self.limbs = Limbs(servos, self.body, self.clock, self._speed_cap)
        self._camera = CameraSubsystem(camera)
        return {"bus": self.limbs, "camera": self._camera}

    def get_ready(self, before_asking: Callable[[], None] = lambda: None, *, may_get_up: bool = True) -> None:
        """Go into the halt pose: from standing if possible, else by getting up, and else in the operator's hands.

        `before_asking` is called each time before the operator is asked to stand the robot up.
        """
        self._standing_by = False
        if self._go_to_halt_pose():
            return
        if may_get_up and self._get_up() and self._go_to_halt_pose():
            return
        fault = self.supervisor.fault
        request = f"It was stopped ({fault}). {STAND_IT_UP}" if fault else STAND_IT_UP
        for _ in range(STAND_UP_TRIES):
            before_asking()
            self.supervisor.start(request)
            if self._go_to_halt_pose():
                return
            cause = f"the IMU has the robot {degrees(acos(self.limbs.up[2])):.0f}° from upright"
            request = f"It stays limp, since {cause}. {STAND_IT_UP}"
        raise Fault("bus", cause)

    def confirm_shot(self, request: str = PLACE_THE_BALL) -> None:
        """Have the operator confirm the shot, and set `started` to the time of the camera's next exposure."""
        self.supervisor.ask_operator(request)
        while not self.limbs.may_stand:
            self.get_ready()
            self.supervisor.ask_operator(request)
        self.camera_filter.reset()
        for _ in range(round(POSE_AVERAGING_TIME / JOINT_PERIOD)):
            self.hold_halt_pose()
        self.supervisor.extend_deadline()
        last_exposure = self.read_frame().time
        self.started = last_exposure + FRAME_PERIOD * ceil((self.clock.now() - last_exposure) / FRAME_PERIOD)

    def hold_halt_pose(self) -> None:
        """Stay in the halt pose for one period, or move slowly towards it."""
        self._run_period(JointCommand(self._motion_table.halt))

    def read_image_at_rest(self) -> Image:
        """The camera's newest image. The robot need not be running."""
        with self.supervisor.locked("camera"):
            self._camera.read()
            return self._camera.frame.image

    def read_frame(self) -> Frame:
        """The camera's newest frame. The robot must be running."""
        with self.supervisor.reading("camera"):
            return self._camera.frame

    def read_joints(self) -> None:
        """Read the servos and the IMU into `limbs`, and update `camera_filter`."""
        self.limbs.request_reading()
        with self.supervisor.reading("bus"):
            self.camera_filter.update(self.clock.now(), self.limbs.angles, self.limbs.up)

    def submit(self, command: JointCommand, period: float = JOINT_PERIOD) -> None:
        """Give the supervisor a command. The next one is due in `period` seconds."""
        self.supervisor.submit({"bus": command}, period)

    def stand_by(self) -> None:
        """End a shot. A robot on its feet keeps its pose, since it would otherwise collapse. Any other goes limp."""
        self._standing_by = self.supervisor.running and self.limbs.upright and not self.limbs.limp
        self._left_limp = not self._standing_by
        if self._standing_by:
            self.submit(JointCommand(self.limbs.goals))
            self.supervisor.extend_deadline()
        else:
            self.supervisor.rest()

    def close(self) -> None:
        with self._exits, suppress(Fault):
            if self._standing_by:
                self._standing_by = False
                self.supervisor.ask_operator(TAKE_HOLD)

    def _run_period(self, command: JointCommand) -> None:
        """Read the joints, submit the command, and sleep for the rest of one `JOINT_PERIOD`."""
        due = self.clock.now() + JOINT_PERIOD
        self.read_joints()
        self.submit(command)
        self.clock.sleep(due - self.clock.now())

    def _go_to_halt_pose(self) -> bool:
        """Move slowly into the halt pose, and return whether the robot got there. If it did not, it is limp."""
        if not self.supervisor.running:
            return False
        while self.limbs.may_stand:
            self.hold_halt_pose()
            errors = np.abs(self.limbs.angles - self.limbs.goals)
            if not self.limbs.limp and errors.max() > MAX_FOLLOWING_ERROR:
                self.supervisor.rest()
                role = JOINT_ROLES[errors.argmax()]
                raise Fault("bus", f"{role} is {degrees(errors.max()):.0f}° from its goal; is it held?")
            if not self.limbs.limp and np.allclose(self.limbs.goals, self._motion_table.halt):
                return True
        self.supervisor.rest()
        return False

    def _get_up(self) -> bool:
        """If a shot has left the robot lying, play the keyframes for getting up. Return whether it may be up."""
        left_limp = self._left_limp
        self._left_limp = False
        # Under a speed cap, the motions are not those that were tried.
        if not left_limp or self.limbs.upright or self.supervisor.fault or self._speed_cap < inf:
            return False
        keyframes = usable_keyframes(self._motion_table)
        if not next_motion(keyframes, self.body, self.limbs.up, self.limbs.angles, ()):
            return False
        self.supervisor.start(GETTING_UP)
        if self.limbs.upright:  # somebody has stood it up meanwhile
            return True
        self._run_period(JointCommand(self.limbs.angles, limp=True))
        while self.limbs.held_back:  # wait for the hold-to-run key
            self._run_period(JointCommand(self.limbs.angles, limp=True))
        played: list[str] = []
        while motion := next_motion(keyframes, self.body, self.limbs.up, self.limbs.angles, played):
            played.append(motion.name)
            if not self._play(motion):
                self.supervisor.rest()
                return False
        return True

    def _play(self, motion: GetUpMotion) -> bool:
        """Return False as soon as a joint stays far from its goal, as it does when its limb is trapped."""
        started = self.clock.now()
        followed_at = np.zeros(JOINTS)  # s into the motion, when each joint was last near its goal
        while (elapsed := self.clock.now() - started) < motion.duration:
            goals = np.zeros(JOINTS)
            limp = interpolate_keyframes(motion.motion, elapsed, motion.mirrored, as_rows(goals))
            self._run_period(JointCommand(goals, inf, limp))
            is_following = np.abs(self.limbs.angles - self.limbs.goals) < BLOCKED_ERROR
            followed_at[is_following | self.limbs.limp] = elapsed
            if elapsed > followed_at.min() + BLOCKED_TIME:
                return False
        return True
