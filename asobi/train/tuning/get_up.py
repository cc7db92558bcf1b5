"""`asobi fit get-up`: searching for the keyframes with which a goalie gets up, by CMA-ES in MuJoCo.

The motions from the front and from the back are symmetric, and end in the halt pose. The one from the side only rolls
the robot onto one of those. Each generation plays on other robots, as `GoalieDive-v1` varies them, from other poses.
"""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from asobi.baselines.controller import Search
from asobi.core.errors import AsobiError
from asobi.core.files import write_atomically
from asobi.core.options import merged
from asobi.core.privacy import shareable_command
from asobi.core.random_streams import Key
from asobi.core.records import Rows
from asobi.core.seeds import check_seed, training_seed
from asobi.core.threads import available_threads, map_in_threads
from asobi.envs.goalie.body import Array
from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.get_up import (
    BACK,
    FRONT,
    MIN_REHEARSED_SHARE,
    SIDE,
    GetUpMotion,
    MotionPlayer,
    get_up,
    is_standing,
    lying_on,
    lying_states,
    next_motion,
    up_directions,
)
from asobi.envs.goalie.motion_table import scenarios_without_shot
from asobi.envs.goalie.mujoco_engine import MujocoEngine
from asobi.envs.goalie.options import DiveOptions
from asobi.envs.goalie.scene import Scene
from asobi.envs.goalie.state import HEAD, JOINT_PERIOD, PhysicsState, Scenario
from asobi.envs.goalie.task import DiveTask
from asobi.physics.humanoid import HEAD_AXES, JOINT_ROLES, JOINTS, LIMB_AXES, without_side
from asobi.physics.vectors import GRAVITY
from asobi.rigs.goalie import GoalieRig
from asobi.rigs.keyframes import Keyframe, Keyframes
from asobi.train.tuning.cmaes import POPULATION, Parameters, evolve

VARIATION = {"body_variation": 1.5, "randomize": 1.5}  # more than a robot is likely to differ from its rig
LYING_POSES = 768  # few robots stay on their side once they are limp
FRAME_TIME = Search(0.4, 1.2)  # s. No frame is a jerk, and three motions together are over within ten seconds.
FIRST_FRAME_TIME = 0.8  # s, from which the search starts
RISING_TIME = 1.0  # s of the last frame, which goes to the halt pose

# A search has two parts. The first looks widely for a motion that works, and the second makes it work on every robot.
WIDE_SIGMAS = (0.1, 0.15, 0.2, 0.25)  # the step size of each attempt at the first part, as a share of each range
MAX_WIDE_GENERATIONS = 40
FOUND_SHARE = 0.25  # of a generation that must succeed for the first part to end
ROBUST_GENERATIONS = 30
ROBUST_SIGMA = 0.06
ROBUST_ROBOTS = 4  # for each candidate
EXPECTED_GENERATIONS = 3 * (ROBUST_GENERATIONS + MAX_WIDE_GENERATIONS // 4)
TRIED_ROBOTS = {"MuJoCo": 192, "PyBullet": 24}

FLAT_COSINE = 0.9  # of the tilt from flat on its front or back, above which a roll has succeeded

# The weights of a motion's score, besides 1 for success.
HEIGHT_WEIGHT = 1.0  # for the greatest height of the head, as a share of the robot's
FLAT_FEET_WEIGHT = 0.5  # for the cosine of the feet's tilt before the last frame
SPIN_WEIGHT = -0.05  # for each rad/s of the trunk's fastest turn
HEAD_FORCE_WEIGHT = -0.1  # for the floor's greatest force on the head, as a share of the robot's weight
STRAIN_WEIGHT = -1.0  # for each radian-second by which the joint that lags most misses its goal, beyond `EASY_ERROR`
EASY_ERROR = np.radians(15)  # a servo that misses its goal by more is pressing against the floor

_WAYS_TO_LIE = {SIDE: "side", FRONT: "front", BACK: "back"}
_SYMMETRIC_JOINTS = ("shoulder_pitch", "shoulder_roll", "elbow", "hip_pitch", "knee", "ankle_pitch")
_SIDE_JOINTS = ("shoulder_pitch", "shoulder_roll", "hip_yaw", "hip_roll", "hip_pitch", "knee")
# Where the search starts: in each frame, each group's angles of those joints, in degrees.
_FIRST_GUESSES: dict[str, dict[str, dict[str, tuple[float, ...]]]] = {
    SIDE: {
        "stretch": {"yielding": (0, 90, 0, 0, 0, 0), "support": (0, 90, 0, 0, 0, 0)},
        "roll": {"yielding": (0, 90, 0, 0, 0, 0), "support": (-90, 0, 0, 0, -45, 0)},
    },
    FRONT: {
        "arms_out": {"both": (45, 90, 0, 0, 45, 45)},
        "fold": {"both": (90, 75, -90, 75, 130, 85)},
        "push": {"both": (90, 0, 0, 75, 130, 85)},
        "balance": {"both": (10, 0, 0, 75, 130, 85)},
    },
    BACK: {
        "arms_out": {"both": (0, 90, 0, 0, 0, 0)},
        "fold": {"both": (-90, 90, -90, 45, 130, 0)},
        "push": {"both": (-90, 0, 0, -45, 130, 85)},
        "balance": {"both": (-45, 0, 0, 0, 130, 85)},
    },
}


@dataclass
class _MotionSearch:
    """The search for one of the motions."""

    task: DiveTask
    name: str
    starts: Rows[PhysicsState]
    on_generation: Callable[[str, float], None]
    success: float = 0.0

    def first_guess(self) -> Parameters:
        """The parameters, by names such as `push.both.knee` for an angle and `push.over` for a frame's time."""
        guess = {}
        for frame, groups in _FIRST_GUESSES[self.name].items():
            guess[f"{frame}.over"] = FIRST_FRAME_TIME
            for group, angles in groups.items():
                joints = _SIDE_JOINTS if self.name == SIDE else _SYMMETRIC_JOINTS
                guess |= {f"{frame}.{group}.{joint}": angle for joint, angle in zip(joints, angles, strict=True)}
        return guess

    def ranges(self) -> dict[str, Search]:
        """The range of each parameter. A joint that the robot lacks has none."""
        limits = np.degrees(self.task.motion_table.body.limits).tolist()
        known = {without_side(role): Search(*limits[dof]) for dof, role in enumerate(JOINT_ROLES)}
        known["over"] = FRAME_TIME
        ranges = {name: known[name.rpartition(".")[-1]] for name in self.first_guess()}
        return {name: span for name, span in ranges.items() if span.low < span.high}

    def frames(self, parameters: Mapping[str, float]) -> dict[str, Keyframe]:
        """The motion's keyframes. The first straightens every joint that the search does not move."""
        straight = dict.fromkeys(LIMB_AXES, 0.0)
        frames: dict[str, dict[str, Any]] = {}
        time = 0.0
        for frame, groups in _FIRST_GUESSES[self.name].items():
            over = round(parameters[f"{frame}.over"], 2)
            fields: dict[str, Any] = {} if frames else {"both": straight, "head": dict.fromkeys(HEAD_AXES, 0.0)}
            for group in groups:
                prefix = f"{frame}.{group}."
                angles = {name: value for name, value in parameters.items() if name.startswith(prefix)}
                fields = merged(fields, {group: {name.removeprefix(prefix): round(angles[name]) for name in angles}})
            frames[frame] = fields | {"at": round(time, 2), "over": over}
            time += over
        if self.name != SIDE:
            halt = self.task.motion_table.keyframes.halt
            frames["rise"] = dict(halt) | {"at": round(time, 2), "over": RISING_TIME, "both": straight | halt.both}
        return {frame: Keyframe.check(fields) for frame, fields in frames.items()}

    def score(self, candidates: list[Parameters], robots: int, seed: int) -> list[float]:
        """Play each candidate on the same `robots`, and return its mean score."""
        table = self.task.motion_table
        scenarios = varied_scenarios(self.task, robots, seed)
        starts = self.starts[np.random.default_rng(seed).choice(len(self.starts), robots)]
        motions = []
        for candidate in candidates:
            keyframes = table.keyframes.with_get_up({self.name: self.frames(candidate)})
            for start, up in zip(starts, up_directions(starts), strict=True):
                motions.append(next_motion(keyframes, table.body, up, start["angles"][:JOINTS], ()))
        jobs = []
        for rows in np.array_split(np.arange(len(motions)), min(available_threads(), len(motions))):
            scene = table.scene(MujocoEngine, len(rows))
            scene.reset(np.arange(len(rows)), scenarios[rows % robots], starts[rows % robots])
            jobs.append((scene, [motions[row] for row in rows]))
        scores, successes = np.hstack(map_in_threads(lambda job: self._play(*job), jobs))
        self.success = float(successes.mean())
        self.on_generation(self.name, self.success)
        return list(scores.reshape(-1, robots).mean(axis=1))

    def _play(self, scene: Scene, motions: list[GetUpMotion]) -> Array:
        """Play a motion in each row. Return a row of scores, and a row of successes."""
        table = self.task.motion_table
        states = scene.states
        player = MotionPlayer(scene, dict(enumerate(motions)))
        rising_from = np.array([motion.motion["frames"]["at"].max() for motion in motions])
        height = np.zeros(len(motions))
        spin = np.zeros(len(motions))
        head_force = np.zeros(len(motions))
        flat_feet = np.zeros(len(motions))
        strain = np.zeros(len(motions))
        while len(player.running_rows):
            player.step()
            height = np.maximum(height, scene.truth["top"][:, 2] / table.body.height)
            spin = np.maximum(spin, np.linalg.norm(states["trunk"]["spin"], axis=1))
            head_force = np.maximum(head_force, states["floor_forces"][:, HEAD] / (GRAVITY * table.body.mass))
            strain += JOINT_PERIOD * np.maximum(player.following_errors - EASY_ERROR, 0)
            if (is_due := (player.time >= rising_from) & (flat_feet == 0)).any():
                flat_feet = np.where(is_due, _foot_cosines(states), flat_feet)
        harshness = SPIN_WEIGHT * spin + HEAD_FORCE_WEIGHT * head_force + STRAIN_WEIGHT * strain
        if self.name == SIDE:
            flatness = np.abs(up_directions(states)[:, 0])
            return np.array([flatness + harshness, (flatness > FLAT_COSINE) & ~player.blocked])
        stands = is_standing(scene, table) & ~player.blocked
        return np.array([stands + HEIGHT_WEIGHT * height + FLAT_FEET_WEIGHT * flat_feet + harshness, stands])

    def run(self, seed: int) -> dict[str, Keyframe]:
        attempts = []
        for sigma in WIDE_SIGMAS:
            found = self._evolve(self.first_guess(), sigma, MAX_WIDE_GENERATIONS, 1, seed, stop_at=FOUND_SHARE)
            attempts.append((self.success, found))
            if self.success >= FOUND_SHARE:
                break
        _, best = max(attempts, key=lambda attempt: attempt[0])
        return self.frames(self._evolve(best, ROBUST_SIGMA, ROBUST_GENERATIONS, ROBUST_ROBOTS, seed))

    def _evolve(
        self, start: Parameters, sigma: float, generations: int, robots: int, seed: int, stop_at: float = np.inf
    ) -> Parameters:
        """The mean of the last generation. It stops once the share `stop_at` of a generation has succeeded."""
        first_seed = training_seed(seed, f"{self.name} {sigma}")
        self.success = 0.0
        means, *_ = evolve(
            start,
            self.ranges(),
            lambda candidates, number: self.score(candidates, robots, first_seed + robots * number),
            generations * POPULATION,
            seed,
            sigma=sigma,
            is_done=lambda: self.success >= stop_at,
        )
        return means[0]


def _foot_cosines(states: Rows[PhysicsState]) -> Array:
    """The cosine of each left foot's pitch, which follows from the trunk's and the leg's joints."""
    up = up_directions(states)
    dofs = [JOINT_ROLES.index(f"left_{joint}") for joint in ("hip_pitch", "knee", "ankle_pitch")]
    hip, knee, ankle = states["angles"][:, dofs].T
    return np.asarray(np.cos(np.arctan2(-up[:, 0], up[:, 2]) - (hip - knee + ankle)))


def varied_scenarios(task: DiveTask, count: int, first_seed: int) -> Rows[Scenario]:
    """Scenarios with no shot, and with the robots of the task's episodes from `first_seed` on."""
    keys = Key.zeros(task.size)
    keys["seed"][:count] = first_seed + np.arange(count, dtype=np.uint64)
    scenarios = scenarios_without_shot(task.rig, count)
    scenarios["randomization"] = task.reset(np.arange(count), keys)["randomization"][:count]
    return scenarios


def search_get_up(rig: GoalieRig, seed: int, on_generation: Callable[[str, float], None]) -> Keyframes:
    """The rig's keyframes, with new motions for getting up.

    `on_generation` is called with a motion's name, and with the share of its latest candidates that succeeded.
    """
    task = DiveTask(ROBUST_ROBOTS, {"rig": rig, **VARIATION})
    states = lying_states(task.motion_table, LYING_POSES, training_seed(seed, "lying"))
    ways = np.array([lying_on(up) for up in up_directions(states)])
    motions = {}
    for name in _WAYS_TO_LIE:
        if (ways == name).any():
            motions[name] = _MotionSearch(task, name, states[ways == name], on_generation).run(seed)
    return task.motion_table.keyframes.with_get_up(motions)


class Trial(NamedTuple):
    """How many of the robots that lay in one way got up."""

    engine: str
    lying_on: str
    robots: int
    got_up: int


def try_get_up(rig: GoalieRig, keyframes: Keyframes, engine: str, count: int, seed: int) -> list[Trial]:
    """Let `count` robots get up in the engine "MuJoCo" or "PyBullet". They and their poses are new to the search."""
    task = DiveTask(count, {"rig": rig})
    table = task.motion_table
    first_seed = training_seed(seed, "try")
    states = lying_states(table, count, first_seed)
    ways = np.array([lying_on(up) for up in up_directions(states)])
    scene = table.scene(MujocoEngine if engine == "MuJoCo" else BulletEngine, count)
    with closing(scene.engine):
        scene.reset(np.arange(count), varied_scenarios(task, count, first_seed), states)
        got_up = np.isfinite(get_up(scene, table, keyframes))
    return [
        Trial(engine, way, int((ways == name).sum()), int(got_up[ways == name].sum()))
        for name, way in _WAYS_TO_LIE.items()
    ]


def fit_get_up(
    options: Mapping[str, Any], path: Path, seed: int, command: str, on_generation: Callable[[str, float], None]
) -> list[Trial]:
    """Search for the rig in `options`, try the result in both engines, and write it as a keyframe file.

    A rig's own keyframes are played without a rehearsal. So if too few robots get up, nothing is written.
    """
    rig = DiveOptions.check(options).rig
    keyframes = search_get_up(rig, check_seed(seed), on_generation)
    trials = []
    for engine, count in TRIED_ROBOTS.items():
        in_engine = try_get_up(rig, keyframes, engine, count, seed)
        if sum(trial.got_up for trial in in_engine) < MIN_REHEARSED_SHARE * count:
            counts = ", ".join(f"{trial.got_up} of {trial.robots} from the {trial.lying_on}" for trial in in_engine)
            raise AsobiError(
                f"the best motions get too few robots up in {engine} ({counts}), so nothing was written; try another "
                "--seed, and check the rig's servos and limits"
            )
        trials += in_engine
    write_atomically(path, f"# Getting up was found by: {shareable_command(command)}\n{keyframes.text()}")
    return trials
