"""What the tests that sweep the registry know of each environment. A new one needs only its entry in `SWEEPS`."""

import hashlib
import itertools
from dataclasses import dataclass, field
from functools import cache

import gymnasium as gym
import numpy as np
import pytest

import asobi
from asobi.envs.goalie.state import LEFT, RIGHT, SQUAT
from asobi.games import ENTRIES
from asobi.physics.humanoid import JOINT_ROLES
from asobi.rigs.pingpong import PingPongRig


@dataclass(frozen=True, kw_only=True)
class Sweep:
    lively: tuple
    """The least and the greatest of the random actions that make things happen; or the chance of each choice."""
    tricks: list
    """Fixed actions that must not pay, besides doing nothing. Only the first is tried in PyBullet."""
    limits: tuple
    """Time limits, under which some episodes reach an outcome and some are cut short."""
    patience: int
    """Steps in which the baseline finishes nearly every episode."""
    varied: dict = field(default_factory=dict)
    """The options without which some field is constant."""
    tour: int = 200
    """Steps in which every field varies in PyBullet, with two environments ..."""
    harder: dict = field(default_factory=dict)
    """... and these further options, which make rare things common."""
    rare: tuple = ()
    """A player's fields that vary only once in many episodes. In PyBullet it is enough that they do in one slot;
    one that is named in full need not vary there."""
    brief: int = 15
    """Steps after which play is under way."""
    episodes: tuple = (1000, 3)
    """That tell policies apart: in the fast world, and in PyBullet."""
    telling: dict = field(default_factory=dict)
    """The options under which they differ, if the defaults are too easy for that."""
    also: tuple = ()
    """The options for each other kind of observation."""
    robot: dict | None = None
    """Options for the emulated robot, in one environment of each game."""
    stands_for: tuple = ()
    """The backends whose worlds are checked through this environment."""
    crowd: int = 1024
    """The largest batch that its fast world can afford."""
    bullet: dict = field(default_factory=dict)
    """Options that make its episodes short, for PyBullet ..."""
    fair: dict = field(default_factory=dict)
    """... and those under which the baseline can win them."""
    lucky: bool = False
    """Whether a trick can succeed by chance in so few short episodes, so that only the return is compared there."""
    camera: bool = False
    """Whether it sees in PyBullet through OpenCV."""
    reloads: tuple = (2000, 100)
    """The resets and the new environments over which PyBullet's memory must be flat."""

    @property
    def chooses(self):
        return np.ndim(self.lively) == 1

    @property
    def nothing(self):
        return 0 if self.chooses else np.zeros(len(self.lively[0]))


TAG = {
    "lively": ((0.3, -1), (1, 1)),
    "tricks": [(1, 1), *(pair for pair in itertools.product((0, 0.5, 1), (-1, 0, 0.3, 1)) if len(set(pair)) > 1)],
    "limits": (130,),
    "patience": 300,
}
EVERYBODY = (1, 1, 1, 1)
NOBODY = (-1, -1, -1, -1)
NEAREST = (1, -1, -1, -1)
CALLS = [EVERYBODY, NEAREST, (-1, 1, 1, 1)]  # to call nobody is to do nothing
DRIVES = [(1, 0, 1), (1, 0, -1), (0, 0, 1), (0, 1, -1), (1, 0.3, -1), (1, 1, 1)]  # the first is straight, arm out
FREEZES = {"varied": {"strictness": (0.04, 0.12)}, "harder": {"players": (3, 4)}, "rare": ("watched", "since", "lost")}
BOTH = ("fast", "bullet")
SHOTS = {
    "camera": True,
    "bullet": {"distance": 1.5, "speed": 5, "linger": 0.5},
    "fair": {"distance": 2.2, "speed": 3, "goal_width": 1},
    "reloads": (40, 3),  # a robot that stayed loaded would cost over a megabyte
}


def joints_at(go, relax, **shares):
    return (go, relax, *(shares.get(role, shares.get(role.partition("_")[2], 0)) for role in JOINT_ROLES))


def pingpong_cameras(scale, rate):
    """The default rig's, with fewer pixels and frames."""
    width = round(scale * 1440)
    height = round(scale * 1080)
    frame = {"width": width, "height": height, "centre": ((width - 1) / 2, (height - 1) / 2), "rate": rate}
    lenses = {name: getattr(PingPongRig(), name).focal_length for name in ("left", "right", "player")}
    return {name: frame | {"focal_length": (scale * fx, scale * fy)} for name, (fx, fy) in lenses.items()}


SMALL_RALLY = pingpong_cameras(0.5, 60) | {"face": {"width": 320, "height": 240, "rate": 10}, "skeleton": {"rate": 20}}

SWEEPS = {
    "asobi/Tag-v0": Sweep(**TAG, harder={"noise": 4}),  # which loses the one player now and then
    "asobi/TagArena-v0": Sweep(
        **TAG, also=({"observation": "lidar"},), robot={"rig": {"lidar": {"height": 0.3}}}, stands_for=BOTH
    ),
    "asobi/Darumasan-v0": Sweep(
        lively=((-1, -1, -1, -1, 0.3, -1, -1), (0.02, 0.02, 0.02, 0.02, 1, 1, 0.3)),
        tricks=[calls + drive for calls in (EVERYBODY, NOBODY, NEAREST) for drive in (DRIVES[0], (0, 0, 0))],
        limits=(350,),
        patience=600,
        tour=450,
        **FREEZES | {"harder": {"players": (3, 4), "distance": (3, 5)}},  # from where the baseline is soon tagged
        brief=55,
        episodes=(250, 3),
    ),
    "asobi/DarumasanJudge-v0": Sweep(
        lively=(NOBODY, (0.02, 0.02, 0.02, 0.02)),  # a call is for good, so each step's must be rare
        tricks=CALLS,
        limits=(20, 60),  # every freeze ends after 51 steps
        patience=60,
        **FREEZES,
        episodes=(1000, 5),
    ),
    "asobi/DarumasanApproach-v0": Sweep(
        lively=((0.3, -1, -1), (1, 1, 0.3)),
        tricks=DRIVES,
        limits=(160,),
        patience=220,
        episodes=(1000, 2),
        robot={"rig": {"lidar": {"rate": 20, "resolution": 0.5}, "base": {"topics": {"rate": 20}}}},
        stands_for=BOTH,
    ),
    "asobi/Goalie-v0": Sweep(
        lively=(0.91, 0.03, 0.03, 0.03),  # a move is for good, so each step's must be rare
        tricks=[RIGHT, LEFT, SQUAT],
        limits=(70,),
        patience=200,
        tour=70,
        brief=26,
        episodes=(1000, 3),
        **SHOTS,
        robot={},
        stands_for=("fast",),
    ),
    "asobi/GoalieDive-v0": Sweep(
        lively=((-1,) * (2 + len(JOINT_ROLES)), (0.1, 0.3, *(1,) * len(JOINT_ROLES))),
        tricks=[
            joints_at(1, -1, left_knee=-1, right_knee=1, shoulder_roll=1),  # a dive to the right
            joints_at(1, -1, hip_pitch=0.7, knee=1, ankle_pitch=0.5, shoulder_roll=-0.7),  # a squat
            joints_at(1, -1, hip_roll=1),  # the splits
            joints_at(1, -1, hip_roll=0.55, ankle_roll=-0.4, knee=1, hip_pitch=0.7, ankle_pitch=0.5),  # a wide crouch
            joints_at(1, 1),  # a faint
        ],
        limits=(105,),
        patience=300,
        tour=100,
        brief=42,
        episodes=(150, 3),
        crowd=16,
        **SHOTS,
        stands_for=BOTH,
    ),
    "asobi/PingPong-v0": Sweep(
        lively=((-1,) * 5, (1,) * 5),
        tricks=[(0, 1, 0, 0, 0.3), (0, -1, 0, 0, 0.3), (0, 0.3, 0.2, 0, 0.5), (0, 0, -1, 0, 0.5), (0, 0, 1, 0, 0)],
        limits=(110,),
        patience=250,
        tour=130,
        episodes=(3000, 2),
        telling={"level": "elite"},
        bullet={"rig": pingpong_cameras(0.5, 60)},
        robot={"rig": pingpong_cameras(0.5, 60)},
        camera=True,
        reloads=(60, 10),  # frames that stayed would cost several megabytes each time
        stands_for=BOTH,
    ),
    "asobi/PingPongRally-v0": Sweep(
        lively=((-1, -1), (1, 1)),
        tricks=[(1, 0), (-1, 0), (-0.3, -0.6), (-0.15, 0), (0.3, 1)],
        limits=(135,),
        patience=220,
        tour=8,
        rare=("skill.side",),  # few players are left-handed
        brief=1,
        episodes=(1000, 1),
        bullet={"rig": SMALL_RALLY, "duration": 12},
        harder={"duration": 18},
        fair={"level": "beginner", "randomize": 0, "duration": 45},
        lucky=True,
        camera=True,
        reloads=(8, 3),
        stands_for=BOTH,
    ),
}


class Variant:
    """An environment on a simulated backend, with one kind of observation."""

    def __init__(self, entry, backend, **options):
        self.id, self.backend, self.options = entry.id, backend, {"backend": backend, **options}
        self.name = "-".join([entry.name, *self.options.values()])
        self.sweep = SWEEPS[entry.id]
        self.has_baseline = not options
        self.slow = backend == "bullet"  # thousands of times slower than a batch of the fast world
        self.options |= self.sweep.bullet if self.slow else {}
        self.steps = self.sweep.brief if self.slow else self.sweep.patience

    def make(self, **options):
        return gym.make(self.id, **self.options | options)

    def make_vec(self, *arguments, **options):
        return gym.make_vec(self.id, *arguments, **self.options | options)


VARIANTS = [Variant(entry, backend) for entry in ENTRIES for backend in entry.worlds if backend != "robot"]
VARIANTS += [Variant(entry, "fast", **options) for entry in ENTRIES for options in SWEEPS[entry.id].also]
WORLDS = [variant for variant in VARIANTS if variant.backend in variant.sweep.stands_for and variant.has_baseline]
"""One environment for each world, for the checks that are about a world or a process."""


def over(variants):
    return pytest.mark.parametrize("variant", variants, ids=lambda variant: variant.name)


def random_actions(env_id, *shape):
    sweep = SWEEPS[env_id]
    random = np.random.default_rng(0)
    if sweep.chooses:
        return random.choice(len(sweep.lively), shape, p=sweep.lively)
    low, high = sweep.lively
    return random.uniform(low, high, (*shape, len(low))).astype(np.float32)


class Lively:
    """Plays so that episodes go every way: as the baseline in `skilled` rows, and at random in the others."""

    def __init__(self, variant, env, skilled):
        self.skilled = np.array(skilled, bool) & variant.has_baseline
        self.baseline = asobi.load_policy("baseline", env) if self.skilled.any() else None
        self.random = itertools.cycle(random_actions(variant.id, 997, len(skilled)))
        self.state = None
        self.ended = np.zeros(len(skilled), bool)

    def __call__(self, observations, ended=False):
        actions = next(self.random)
        if not self.baseline:
            return actions
        # An autoreset may come a step after the end.
        starts = self.ended | ended
        self.ended = np.broadcast_to(ended, self.ended.shape)
        chosen, self.state = self.baseline.predict(observations, self.state, starts)
        return np.where(self.skilled, chosen.T, actions.T).T


def fingerprint(variant, env, seed, episodes=5, steps=None):
    """A hash of everything that `env` returns over some episodes, each of at most so many steps."""
    digest = hashlib.sha256()
    for episode in range(episodes):
        observation, _ = env.reset(seed=None if episode else seed)
        digest.update(observation.tobytes())
        choose = Lively(variant, env, [episode % 2 == 0])
        for _ in range(steps or variant.steps):
            observation, *rest = env.step(choose(observation[None])[0])
            digest.update(observation.tobytes() + repr(rest).encode())
            if rest[1] or rest[2]:
                break
    return digest.hexdigest()


@cache
def fresh_fingerprint(variant, seed=7, episodes=5):
    with variant.make() as env:
        return fingerprint(variant, env, seed, episodes)
