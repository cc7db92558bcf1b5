"""Getting up: which of the keyframes' motions a lying robot plays, and playing them in a scene.

The robot plays the motion for the way in which it lies. If it is then still down, and lies in a way whose motion it has
not played yet, it plays that. So the motion from its side need only roll it onto its front or its back.
"""

from collections.abc import Container
from functools import lru_cache
from math import cos, radians
from typing import NamedTuple, cast

import numpy as np
from scipy.spatial.transform import Rotation

from asobi.core.kernel import kernel
from asobi.core.records import Flags, Indices, Rows
from asobi.envs.goalie.body import Array, Body
from asobi.envs.goalie.motion_table import MotionTable, scenarios_without_shot
from asobi.envs.goalie.mujoco_engine import MujocoEngine
from asobi.envs.goalie.scene import RobotState, Scene, SceneConstants, send_servo_goals
from asobi.envs.goalie.state import JOINT_PERIOD, JOINT_TICKS, LEFT, TICK, PhysicsState, as_rows
from asobi.physics.humanoid import JOINTS, KeyframeMotion, interpolate_keyframes
from asobi.rigs.keyframes import DEFAULT_KEYFRAMES, GET_UP_MOTIONS, Keyframes

UPRIGHT_COSINE = cos(radians(30))  # the robot is upright while the cosine of its trunk's tilt is above this
SETTLING_TIME = 0.5  # s from the last keyframe of a motion until its result is checked
STANDING_HEIGHT = 0.9  # the share of the halt pose's height that a robot on its feet has at least
LIMP_TIME = 1.0  # s in which a limp robot comes to rest
LYING_POSE_SPREAD = radians(20)  # of each joint, in the poses that `lying_states` samples; assumed
BLOCKED_ERROR = radians(45)  # by which a joint that lifts the robot may miss its goal; assumed
BLOCKED_TIME = 0.8  # s for which it may miss it by more, before the motion is given up; assumed

# A robot's own motions are trusted. asobi's are the OP3's, so they are first tried in simulation, even from a copy.
REHEARSALS = 12  # from as many lying poses
MIN_REHEARSED_SHARE = 0.8  # of those, from which the robot must get up

SIDE, FRONT, BACK = GET_UP_MOTIONS


class GetUpMotion(NamedTuple):
    """One motion, which starts from the pose in which the robot lies."""

    name: str
    motion: KeyframeMotion
    mirrored: bool
    duration: float
    """In s, until its result can be checked."""


def lying_on(up: Array) -> str:
    """`SIDE`, `FRONT` or `BACK`, from the world's up direction in the trunk's frame."""
    if abs(up[1]) > abs(up[0]):
        return SIDE
    return BACK if up[0] > 0 else FRONT


def next_motion(
    keyframes: Keyframes, body: Body, up: Array, angles: Array, played: Container[str]
) -> GetUpMotion | None:
    """The motion for a robot with this up direction and these joint angles, or `None` if it is upright or has none."""
    name = lying_on(up) if getattr(keyframes, lying_on(up)) else SIDE
    if up[2] > UPRIGHT_COSINE or name in played or not getattr(keyframes, name):
        return None
    motion = keyframes.motion(getattr(keyframes, name), body.rig.joints.present)[0]
    frames = motion["frames"][: motion["count"]]
    frames["angles"] = frames["angles"].clip(*body.limits.T)
    # If the motion is to be played mirrored, the present pose is mirrored here, so that playing mirrors it back.
    mirrored = bool(up[1] > 0)
    frames["angles"][0] = angles
    start = np.zeros(JOINTS)
    interpolate_keyframes(motion, -1.0, mirrored, as_rows(start))
    frames["angles"][0] = start
    return GetUpMotion(name, motion, mirrored, float((frames["at"] + frames["over"]).max()) + SETTLING_TIME)


def up_directions(states: Rows[PhysicsState]) -> Array:
    """The world's up direction in each trunk's frame."""
    return np.asarray(Rotation.from_quat(states["trunk"]["quaternion"], scalar_first=True).inv().apply((0, 0, 1)))


def is_standing(scene: Scene, table: MotionTable) -> Flags:
    """Whether each robot is upright, and about as tall as in its halt pose."""
    halt_height = table.start["trunk"]["position"][2] + scene.constants["top_height"][0]
    is_tall = scene.truth["top"][:, 2] > STANDING_HEIGHT * halt_height
    return np.asarray(is_tall & (up_directions(scene.states)[:, 2] > UPRIGHT_COSINE))


@kernel
def _send_goals(
    rows: Indices,
    motions: Rows[KeyframeMotion],
    mirrored: Flags,
    time: float,
    constants: Rows[SceneConstants],
    robots: Rows[RobotState],
    goals: Array,
) -> None:
    for index, row in enumerate(rows):
        limp = interpolate_keyframes(motions[index], time, mirrored[index], goals[index])
        send_servo_goals(robots[row], constants[0], goals[index], limp)


class MotionPlayer:
    """Plays a motion in each of some rows of a scene."""

    def __init__(self, scene: Scene, motions: dict[int, GetUpMotion]) -> None:
        self._scene = scene
        self._rows = np.array(list(motions))
        self._motions = cast(Rows[KeyframeMotion], np.array([motion.motion for motion in motions.values()]))
        self._mirrored = np.array([motion.mirrored for motion in motions.values()])
        self._durations = np.array([motion.duration for motion in motions.values()])
        self._goals = np.zeros((len(motions), JOINTS))
        self._followed_at = np.zeros((len(motions), JOINTS))  # s, when each joint was last near its goal
        self.following_errors = np.zeros(len(motions))
        """The most by which a joint misses its goal now, in rad, for each motion that is running."""
        self.blocked = np.zeros(len(motions), np.bool_)
        """Whether a real robot would have given each motion up."""
        self.time = 0.0

    @property
    def running_rows(self) -> Indices:
        return self._rows[self._durations > self.time]

    def step(self) -> None:
        """Advance the rows whose motion is not over by one `JOINT_PERIOD`."""
        scene = self._scene
        _send_goals(self._rows, self._motions, self._mirrored, self.time, scene.constants, scene.robots, self._goals)
        for _ in range(JOINT_TICKS):
            scene.tick(self.running_rows)
        errors = np.abs(scene.states["angles"][self._rows, :JOINTS] - self._goals)
        errors[self._durations <= self.time] = 0.0
        self.following_errors = errors.max(axis=1)
        self._followed_at[errors < BLOCKED_ERROR] = self.time
        self.blocked |= self.time > self._followed_at.min(axis=1) + BLOCKED_TIME
        self.time += JOINT_PERIOD


def go_limp(scene: Scene) -> None:
    """Switch off every robot's servos, and wait for `LIMP_TIME`."""
    for robot in scene.robots:
        send_servo_goals(robot, scene.constants[0], as_rows(np.zeros(JOINTS)), True)
    for _ in range(round(LIMP_TIME / TICK)):
        scene.tick()


def get_up(scene: Scene, table: MotionTable, keyframes: Keyframes) -> Array:
    """Let each robot of a scene get up as a real one would. Return the seconds that each took, or infinity."""
    played: list[list[str]] = [[] for _ in scene.states]
    seconds = np.zeros(len(played))
    while True:
        motions = {}
        for row, up in enumerate(up_directions(scene.states)):
            if motion := next_motion(keyframes, table.body, up, scene.states["angles"][row, :JOINTS], played[row]):
                motions[row] = motion
                played[row].append(motion.name)
                seconds[row] += motion.duration
        if not motions:
            return np.where(is_standing(scene, table), seconds, np.inf)
        player = MotionPlayer(scene, motions)
        while len(player.running_rows):
            player.step()
        seconds[np.array(list(motions))[player.blocked]] = np.inf


def lying_states(table: MotionTable, count: int, seed: int) -> Rows[PhysicsState]:
    """`count` limp robots at rest, in poses near those of the dive, and turned every way about their length."""
    random = np.random.default_rng(seed)
    body = table.body
    states = PhysicsState.zeros(count)
    for state, roll in zip(states, np.linspace(0, 2 * np.pi, count, endpoint=False), strict=True):
        angles = random.choice(table.states["angles"][LEFT:].reshape(-1, len(state["angles"])))[:JOINTS]
        state["angles"][:JOINTS] = (angles + LYING_POSE_SPREAD * random.uniform(-1, 1, JOINTS)).clip(*body.limits.T)
        up = (np.cos(roll), np.sin(roll), 0)
        state["trunk"]["position"], state["trunk"]["quaternion"] = body.stand_on_mark(state["angles"], up)
    scene = table.scene(MujocoEngine, count)
    scene.reset(np.arange(count), scenarios_without_shot(body.rig, count), states)
    go_limp(scene)
    states = scene.states.copy()
    states["speeds"] = states["trunk"]["velocity"] = states["trunk"]["spin"] = 0
    return states


@lru_cache(maxsize=4)
def usable_keyframes(table: MotionTable) -> Keyframes:
    """The table's keyframes. asobi's own motions for getting up are left out if they do not get this robot up."""
    shipped = Keyframes.read(DEFAULT_KEYFRAMES)
    if not any(getattr(table.keyframes, name) == getattr(shipped, name) for name in GET_UP_MOTIONS):
        return table.keyframes
    scene = table.scene(MujocoEngine, REHEARSALS)
    scenarios = scenarios_without_shot(table.body.rig, REHEARSALS)
    scene.reset(np.arange(REHEARSALS), scenarios, lying_states(table, REHEARSALS, seed=0))
    gets_up = np.isfinite(get_up(scene, table, table.keyframes)).mean() >= MIN_REHEARSED_SHARE
    return table.keyframes if gets_up else table.keyframes.with_get_up({})
