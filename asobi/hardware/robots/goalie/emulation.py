"""The goalie's servos, its OpenCR and its camera as emulators, round the PyBullet scene.

The scene's robot as the emulators' joints and IMU.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from math import inf, tau
from typing import Any

import numpy as np

from asobi.envs.goalie.body import Array, quaternion_to_matrix
from asobi.envs.goalie.bullet import HeadCamera
from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.motion_table import SETTLING_TIME, MotionTable, scenarios_without_shot
from asobi.envs.goalie.scene import Scene
from asobi.envs.goalie.state import FRAME_PERIOD, TICK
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

_RATED_VOLTAGE = 12.0  # V, of the emulated servos' figures
_STEP = tau / 4096  # rad, to which a servo rounds its goal


class SimulatedRobot:
    """While it is `held` there is no physics: the trunk stays put, and a joint that has torque is at its goal."""

    def __init__(self, motion_table: MotionTable) -> None:
        self._rehearsal = motion_table
        body = motion_table.body
        self.scene = motion_table.scene(BulletEngine, 1)
        self.state: Any = self.scene.states[0]
        self.drives: Any = body.drives[:JOINTS].copy()
        """What the servos ask of the joints, by role."""
        self.drives["max_torque"] = 0.0
        self.joints: list[tuple[Servo, _Joint]] = [
            (joint, _Joint(self, JOINT_ROLES.index(role), joint)) for role, joint in body.rig.joints.present.items()
        ]
        self.place(scenarios_without_shot(body.rig, 1))

    @property
    def limp(self) -> bool:
        return not self.drives["max_torque"].any()

    def place(self, scenarios: Any) -> None:
        """Hold it on its mark, as it stands in its halt pose."""
        self.scene.reset(np.arange(1), scenarios)
        self.held = True
        self.commanded = True
        self._acceleration = np.zeros(3)

    def settle(self) -> None:
        """Let it find its balance in this engine, which is not quite where it found it in the rehearsal's."""
        players = self.scene.robots
        shot = self.scene.robots["scenario"]["shot"].copy()
        players["scenario"]["shot"] = scenarios_without_shot(self.scene.body.rig, 1)["shot"]
        players["awake"] = True
        for _ in range(round(SETTLING_TIME / TICK)):
            self.scene.tick()
        players["scenario"]["shot"] = shot
        players["awake"] = False
        players["ticks"] = -1
        self.scene.tick()  # to the shot's time 0
        self.state["speeds"] = self.state["trunk"]["spin"] = 0

    def tick(self) -> None:
        if self.held:
            return
        if self.commanded:
            player: Any = self.scene.robots[0]
            player["commanded"]["dofs"][:JOINTS] = self.drives
            self.commanded = False
            player["awake"] |= self.limp or np.abs(self.drives["goal"] - self._rehearsal.halt).max() > _STEP
        before = self.state["trunk"]["velocity"].copy()
        self.scene.tick()
        self._acceleration = (self.state["trunk"]["velocity"] - before) / TICK

    def inertial(self) -> tuple[Array, Array, Array]:
        """See `Imu`."""
        trunk = self.state["trunk"]
        rotation = quaternion_to_matrix(trunk["quaternion"])
        return trunk["spin"], np.add(self._acceleration, (0, 0, GRAVITY)) @ rotation, rotation

    def close(self) -> None:
        self.scene.engine.close()


class _Joint:
    """See `Joint`. Its angles are the URDF's, and torques cross over as shares of the stall torque."""

    def __init__(self, simulated_robot: SimulatedRobot, slot: int, servo: Servo) -> None:
        body = simulated_robot.scene.body
        player = simulated_robot.scene.robots[:1]
        self._robot = simulated_robot
        self._slot = slot
        self._sign = float(body.signs[slot])
        self._rest = float(body.rest_angles[slot])
        self._scale = body.drives["max_torque"][slot] / (
            MODELS[servo.model].stall_torque * SUPPLY_VOLTAGE / _RATED_VOLTAGE
        )
        self._angles = simulated_robot.state["angles"]
        self._speeds = simulated_robot.state["speeds"]
        self._torques = player["motor_torques"][0]

    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        simulated_robot = self._robot
        goal = self._sign * (angle - self._rest)
        simulated_robot.drives[self._slot] = (goal, self._scale * stiffness, self._scale * max_torque)
        simulated_robot.commanded = True
        if simulated_robot.held and max_torque:
            self._angles[self._slot] = goal

    def state(self) -> tuple[float, float, float]:
        slot = self._slot
        sign = self._sign
        torque = sign * self._torques.item(slot) / self._scale
        return self._rest + sign * self._angles.item(slot), sign * self._speeds.item(slot), torque


_ROUNDING = 1e-5  # s by which a clock's sums may miss a tick


class GoalieEmulation(Emulation[GoalieRig]):
    """`bus` and `camera` have the handles for faults. The robot is the task's, whatever the `believed` rig says."""

    def __init__(self, task: GoalieTask, *, realtime: bool = False, believed: GoalieRig | None = None) -> None:
        self._task = task
        rig = task.rig
        self._next_tick = inf
        self._realtime = realtime
        self._blank = np.zeros((rig.camera.height, rig.camera.width, 3), np.uint8)
        self.shows: Callable[[float], Image] | None = None
        """What draws the frame for a time. While nobody looks at them, frames are blank."""
        super().__init__(rig, realtime=realtime, believed=believed)

    def _start(self, exits: ExitStack) -> Addresses:
        rig = self.true_rig
        robot = exits.enter_context(closing(SimulatedRobot(self._task.motion_table)))
        self.simulated_robot = robot
        self.bus = exits.enter_context(closing(HumanoidEmulator(rig.bus, robot.joints, robot, voltage=SUPPLY_VOLTAGE)))
        self.camera = CameraEmulator(self._frame, 1 / FRAME_PERIOD, rig.camera.latency)
        return {"bus": {"port": self.bus.port}, "camera": {"source": self.camera.port}}

    def stand_up(self, angles: Array | None = None) -> None:
        """Do as an operator is asked to: hold the robot on its mark, in its halt pose or with these angles."""
        with self._lock:
            self.simulated_robot.place(scenarios_without_shot(self._task.rig, 1))
            self._next_tick = inf
            self.shows = None
            if angles is not None:
                self.simulated_robot.state["angles"][:JOINTS] = angles

    def load_scenario(self, scenarios: Any, key: Any, bus_delay: float = 0.0, *, settle: bool = False) -> None:
        """Put the robot and the ball where a scenario has them. The scene adds the rest of its servos' delay.

        A robot that is to watch while it moves has to `settle` first, or its head would nod as the physics begins.
        """
        scenarios = scenarios.copy()
        scenarios["randomization"]["delay"] = np.maximum(scenarios["randomization"]["delay"] - int(bus_delay / TICK), 0)
        with self._lock:
            self.simulated_robot.place(scenarios)
            self._next_tick = inf
            self.shows = None
            self._head = HeadCamera(self._task, self.simulated_robot.scene, 0, key)
        if settle or self._realtime:  # in real time the bus could not wait for the first tick or the first frame
            self.simulated_robot.settle()
            self._head.frame()

    def watch(self, start: float = -inf) -> None:
        """Have the camera show the staged scene from then on."""
        self.shows = lambda time: self._head.frame()[0] if time > start - _ROUNDING else self._blank

    def let_go(self, start: float) -> None:
        """The staged scene's time is 0 at `start`."""
        with self._lock:
            self.simulated_robot.held = False
            self._next_tick = start + TICK
            self.watch(start)

    @contextmanager
    def paused(self) -> Iterator[Scene]:
        with self._lock:
            yield self.simulated_robot.scene

    def advance(self, now: float) -> None:
        """In lock step. A packet meets the robot as it was at the last tick, and acts during the one that is next."""
        while self._next_tick <= now + _ROUNDING:
            self._advance_devices(self._next_tick - _ROUNDING)
            self._tick()
        self._advance_devices(now)

    def _catch_up(self) -> None:
        """In real time a device must not answer from the past, however late the scene is."""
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

    def _frame(self, time: float) -> Image:
        shows = self.shows
        return shows(time) if shows else self._blank
