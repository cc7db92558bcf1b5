"""The goalie's servos, its OpenCR board and its camera as emulators, which drive and read a PyBullet scene."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from math import inf, tau

import numpy as np

from asobi.core.random_streams import Key
from asobi.core.records import Rows
from asobi.envs.goalie.body import Array, quaternion_to_matrix
from asobi.envs.goalie.bullet import HeadCamera
from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.motion_table import SETTLING_TIME, MotionTable, scenarios_without_shot
from asobi.envs.goalie.scene import Scene
from asobi.envs.goalie.state import FRAME_PERIOD, TICK, Scenario
from asobi.envs.goalie.task import GoalieTask
from asobi.envs.task import Image
from asobi.hardware.commissioning.settings import Addresses
from asobi.hardware.emulators.camera import CameraEmulator
from asobi.hardware.emulators.dynamixel import HumanoidEmulator
from asobi.hardware.emulators.dynamixel.tables import MODELS
from asobi.hardware.robot import Emulation
from asobi.physics.humanoid import JOINT_ROLES, JOINTS
from asobi.physics.servo import SUPPLY_VOLTAGE
from asobi.physics.vectors import GRAVITY
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.parts import Servo

_RATED_VOLTAGE = 12.0  # V, at which the emulated servos' figures hold
_BATTERY_MARGIN = 0.5  # V by which the emulated battery is at least above the rig's `low_battery`
_GOAL_RESOLUTION = tau / 4096  # rad, to which a servo rounds its goal
_TIME_EPSILON = 1e-5  # s by which a clock's sums may miss a tick


class SimulatedRobot:
    """The scene's robot, as the joints and the `Imu` that the bus's emulator drives and reads.

    While it is `held` there is no physics: the trunk stays where it is, and a joint that has torque is at its goal.
    """

    def __init__(self, motion_table: MotionTable, post_y: float = 0.0) -> None:
        self._motion_table = motion_table
        body = motion_table.body
        self.scene = motion_table.scene(BulletEngine, 1, post_y)
        self.state = self.scene.states[0]
        self.drives = body.drives[:JOINTS].copy()
        """What the servos ask of the joints, by role."""
        self.drives["max_torque"] = 0.0
        self.voltage = max(SUPPLY_VOLTAGE, round(body.rig.bus.low_battery + _BATTERY_MARGIN, 1))
        """The battery's voltage in V. It is that of three cells, unless the rig would take that for a flat battery."""
        self.joints: list[tuple[Servo, _Joint]] = [
            (servo, _Joint(self, JOINT_ROLES.index(role), servo)) for role, servo in body.rig.servos().items()
        ]
        self.place(scenarios_without_shot(body.rig, 1))

    @property
    def limp(self) -> bool:
        return not self.drives["max_torque"].any()

    def place(self, scenarios: Rows[Scenario]) -> None:
        """Load a scenario, and hold the robot on its mark in its halt pose."""
        self.scene.reset(np.arange(1), scenarios)
        self.held = True
        self.drives_changed = True
        self._acceleration = np.zeros(3)

    def settle(self) -> None:
        """Let the robot find its balance in this engine, which differs a little from the motion table's engine."""
        robots = self.scene.robots
        shot = robots["scenario"]["shot"].copy()
        robots["scenario"]["shot"] = scenarios_without_shot(self.scene.body.rig, 1)["shot"]
        robots["awake"] = True
        for _ in range(round(SETTLING_TIME / TICK)):
            self.scene.tick()
        robots["scenario"]["shot"] = shot
        robots["awake"] = False
        robots["ticks"] = -1
        self.scene.tick()  # to the shot's time 0
        self.state["speeds"] = 0
        self.state["trunk"]["spin"] = 0

    def tick(self) -> None:
        """Run the physics for one `TICK`, unless the robot is `held`."""
        if self.held:
            return
        if self.drives_changed:
            robot = self.scene.robots[0]
            robot["commanded"]["dofs"][:JOINTS] = self.drives
            self.drives_changed = False
            if self.limp or np.abs(self.drives["goal"] - self._motion_table.halt).max() > _GOAL_RESOLUTION:
                robot["awake"] = True
        velocity_before = self.state["trunk"]["velocity"].copy()
        self.scene.tick()
        self._acceleration = (self.state["trunk"]["velocity"] - velocity_before) / TICK

    def inertial(self) -> tuple[Array, Array, Array]:
        """The trunk's angular velocity and specific force in its own frame, and its rotation. See `Imu`."""
        trunk = self.state["trunk"]
        rotation = quaternion_to_matrix(trunk["quaternion"])
        return trunk["spin"], np.add(self._acceleration, (0, 0, GRAVITY)) @ rotation, rotation

    def close(self) -> None:
        self.scene.engine.close()


class _Joint:
    """One servo's `Joint`. Its angles are the URDF's.

    A torque is scaled so that it is the same fraction of the stall torque for the emulated servo and in the scene.
    """

    def __init__(self, simulated_robot: SimulatedRobot, dof: int, servo: Servo) -> None:
        body = simulated_robot.scene.body
        self._robot = simulated_robot
        self._dof = dof
        self._sign = float(body.signs[dof])
        self._rest_angle = float(body.rest_angles[dof])
        stall_torque = MODELS[servo.model].stall_torque * simulated_robot.voltage / _RATED_VOLTAGE
        self._torque_scale = body.drives["max_torque"][dof] / stall_torque
        self._angles = simulated_robot.state["angles"]
        self._speeds = simulated_robot.state["speeds"]
        self._torques = simulated_robot.scene.robots["motor_torques"][0]

    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        robot = self._robot
        goal = self._sign * (angle - self._rest_angle)
        robot.drives[self._dof] = (goal, self._torque_scale * stiffness, self._torque_scale * max_torque)
        robot.drives_changed = True
        if robot.held and max_torque:
            self._angles[self._dof] = goal

    def state(self) -> tuple[float, float, float]:
        dof = self._dof
        sign = self._sign
        torque = sign * self._torques.item(dof) / self._torque_scale
        return self._rest_angle + sign * self._angles.item(dof), sign * self._speeds.item(dof), torque


class GoalieEmulation(Emulation[GoalieRig]):
    """Emulates the robot of the task's rig, whatever the `believed` rig says.

    Tests inject faults through the emulators `bus` and `camera`.
    """

    def __init__(self, task: GoalieTask, *, realtime: bool = False, believed: GoalieRig | None = None) -> None:
        self._task = task
        rig = task.rig
        self._next_tick = inf
        self._realtime = realtime
        self._blank_image = np.zeros((rig.camera.height, rig.camera.width, 3), np.uint8)
        self.render_frame: Callable[[float], Image] | None = None
        """Draws the camera's image at a time. It is `None` while nothing uses the frames, which are then blank."""
        super().__init__(rig, realtime=realtime, believed=believed)

    def _start(self, exits: ExitStack) -> Addresses:
        rig = self.true_rig
        robot = exits.enter_context(closing(SimulatedRobot(self._task.motion_table, self._task.post_y)))
        self.simulated_robot = robot
        self.bus = exits.enter_context(closing(HumanoidEmulator(rig.bus, robot.joints, robot, voltage=robot.voltage)))
        self.camera = CameraEmulator(self._image_at, 1 / FRAME_PERIOD, rig.camera.latency)
        return {"bus": {"port": self.bus.port}, "camera": {"source": self.camera.port}}

    def stand_up(self, angles: Array | None = None) -> None:
        """Hold the robot on its mark as an operator would, in its halt pose or with these `angles` by role."""
        with self._lock:
            self.simulated_robot.place(scenarios_without_shot(self._task.rig, 1))
            self._next_tick = inf
            self.render_frame = None
            if angles is not None:
                self.simulated_robot.state["angles"][:JOINTS] = angles

    def load_scenario(
        self, scenarios: Rows[Scenario], key: Key, bus_delay: float = 0.0, *, settle: bool = False
    ) -> None:
        """Put the robot and the ball where a scenario has them, and hold them there.

        Args:
            scenarios: A batch of one scenario.
            key: The episode's key, which seeds the camera's noise.
            bus_delay: The seconds by which the emulated bus delays a command. The scene adds the rest of the delay.
            settle: Let the robot find its balance first. A robot that is to watch the ball while it moves needs this,
                or its head would nod as the physics begins.
        """
        scenarios = scenarios.copy()
        scenarios["randomization"]["delay"] = np.maximum(scenarios["randomization"]["delay"] - int(bus_delay / TICK), 0)
        with self._lock:
            self.simulated_robot.place(scenarios)
            self._next_tick = inf
            self.render_frame = None
            self._head_camera = HeadCamera(self._task, self.simulated_robot.scene, 0, key)
        if settle or self._realtime:  # in real time the bus could not wait for the slow first tick and first frame
            self.simulated_robot.settle()
            self._head_camera.frame()

    def show_scene(self, start: float = -inf) -> None:
        """Have the camera show the loaded scenario from the time `start` on."""

        def render_frame(time: float) -> Image:
            return self._head_camera.frame()[0] if time > start - _TIME_EPSILON else self._blank_image

        self.render_frame = render_frame

    def start_physics(self, start: float) -> None:
        """Let go of the robot. The loaded scenario's time is 0 at the clock's time `start`."""
        with self._lock:
            self.simulated_robot.held = False
            self._next_tick = start + TICK
            self.show_scene(start)

    @contextmanager
    def paused(self) -> Iterator[Scene]:
        """Keep the scene from advancing, so that the caller can read or change it."""
        with self._lock:
            yield self.simulated_robot.scene

    def advance(self, now: float) -> None:
        """Advance in lock step. A packet reads the robot as it was at the last tick, and acts during the next one."""
        while self._next_tick <= now + _TIME_EPSILON:
            self._advance_devices(self._next_tick - _TIME_EPSILON)
            self._tick()
        self._advance_devices(now)

    def _catch_up(self) -> None:
        """Make one update in real time. A device must not answer from the past, however late the scene is."""
        with self._lock:
            if self._next_tick <= self.clock.now():
                self._tick()
            self._advance_devices(self.clock.now())

    def _tick(self) -> None:
        self.simulated_robot.tick()
        self._next_tick += TICK

    def _advance_devices(self, now: float) -> None:
        self.bus.advance(now)
        self.camera.advance(now)

    def _image_at(self, time: float) -> Image:
        render_frame = self.render_frame  # another thread may set the attribute to None
        return render_frame(time) if render_frame else self._blank_image
