"""The goalie's manifest. The dive's recipe punishes a goal or a head contact more heavily than the default rewards."""

from collections.abc import Mapping

from asobi.core.registry import (
    EVERY_TICK,
    SHIPPED_POLICIES,
    BenchmarkTerms,
    Game,
    Stage,
    register,
    register_older_version,
)

GAME = Game(
    name="goalie",
    rig="asobi.rigs.goalie:GoalieRig",
    robot="asobi.hardware.robots.goalie.robot_type:GoalieRobotType",
    policy_folder=SHIPPED_POLICIES,
    paper_figures="asobi.evaluation.benchmark.papers.goalie:figures",
    rig_from_urdf="asobi.envs.goalie.new_rig:rig_from_urdf",
)
SLOW_WORLDS = {
    "bullet": "asobi.envs.goalie.bullet:BulletWorld",
    "robot": "asobi.hardware.robots.goalie.world:RobotWorld",
}
FIRST_VERSION = EVERY_TICK | {"posts": False, "pixel_error": 0, "body_variation": 0}
FIRST_DIVE_WEIGHTS = {"needless_dive": -0.5, "gear_peak": 0, "stiff_landing": 0, "progress": 0, "down": 0}
WIDE_GOAL = {"goal_width": 2.6, "aim": (0.0, 1.0)}
ACROSS_BODIES = {"body_variation": 2, "randomize": 1.5}
MOTION_WEIGHTS = {"head_contact": -2, "gear_peak": -0.08, "stiff_landing": -0.4, "progress": 0, "down": 0}
GAME_WEIGHTS = MOTION_WEIGHTS | {"goal": -3, "needless_dive": -3, "head_contact": -4, "gear_peak": -0.25}
HARD_SHOTS = "--set aim=0.1,0.95 --set speed=2,4 --set distance=1.5,3.5 --set linger=1"
TAUGHT_DIVE = Stage(
    algo="ppo",
    init="asobi.train.shipped.goalie:Teacher",
    steps=5_000_000,
    parameters={
        "envs": 512,
        "rollout": 128,
        "batch_size": 8192,
        "gae_lambda": 0.95,
        "entropy": 0,
        "mirror": True,
        "lessons": 20,
        "network": (256, 256),
        "epochs": 3,
        "gamma": 0.997,
        "exploration": 0.07,
        "learning_rate": 0.00004,
    },
    options={
        "speed": (1.2, 4),
        "aim": (0, 1.15),
        "randomize": 1.5,
        "reward_weights": {"goal": -2, "needless_dive": -0.7, "head_contact": -3, "progress": 0, "down": 0},
    },
)


def _search_flags(weights: Mapping[str, float]) -> str:
    options = ACROSS_BODIES | {f"reward_weights.{name}": weight for name, weight in weights.items()}
    return " ".join(f"--set {name}={value}" for name, value in options.items())


DECISION = register(
    "Goalie-v1",
    summary="One shot at a humanoid goalie: hold, squat, or dive to either side",
    game=GAME,
    task="asobi.envs.goalie.task:DecisionTask",
    worlds={"fast": "asobi.envs.goalie.fast:FastWorld", **SLOW_WORLDS},
    controllers={"jump-rule": "asobi.baselines.goalie:JumpRule"},
    max_episode_steps=360,  # 12 s; a shot normally ends sooner
    tuning=[f"--episodes 4096 {_search_flags({})}"],
    benchmark=BenchmarkTerms(episodes=20_000, budget=25_000_000, hard=WIDE_GOAL),
    ppo={
        "steps": 8_000_000,
        "network": (64, 64),
        "envs": 2048,
        "batch_size": 2048,
        "learning_rate": 0.005,
        "gamma": 1,
        "gae_lambda": 0.97,
        "entropy": 0.02,
        "mirror": True,
        "initial_action": (2.5,),  # mostly hold, so that it also tries deciding late
    },
    recipe=[Stage(algo="ppo", steps=20_000_000, parameters={}, options=ACROSS_BODIES)],
)

DIVE = register(
    "GoalieDive-v1",
    summary="The whole save, with a goal for each of twenty joints at 50 Hz",
    game=GAME,
    task="asobi.envs.goalie.task:DiveTask",
    worlds={"fast": "asobi.envs.goalie.physics_world:MujocoWorld", **SLOW_WORLDS},
    controllers={"keyframes": "asobi.baselines.goalie:KeyframeSave"},
    max_episode_steps=600,
    # The first search is for the motion, so every shot needs it. The second also meets shots that must be let go.
    tuning=[
        f"--trials 2400 --episodes 24 {_search_flags(MOTION_WEIGHTS)} {HARD_SHOTS}",
        f"--trials 3600 --episodes 32 --seed 1 {_search_flags(GAME_WEIGHTS)} --set speed=1.4,4 --set aim=0.1,1.1",
    ],
    variants={"wide": {"goal_width": 2.6}},
    benchmark=BenchmarkTerms(budget=16_000_000, hard=WIDE_GOAL),
    ppo={
        "steps": 16_000_000,
        "envs": 512,
        "rollout": 24,
        "epochs": 3,
        "learning_rate": 0.0012,
        "gamma": 0.995,
        "gae_lambda": 0.92,
        "entropy": 0,
        "mirror": True,
        "exploration": 0.35,
        # `go` starts a little under its threshold, so that the first dives come at many times, and `relax` is off.
        "initial_action": (-0.15, -0.9),
    },
    recipe=[TAUGHT_DIVE],
)

DECISION_V0 = register_older_version("Goalie-v0", DECISION, defaults=FIRST_VERSION)
DIVE_V0 = register_older_version(
    "GoalieDive-v0",
    DIVE,
    defaults=FIRST_VERSION | {"reward_weights": FIRST_DIVE_WEIGHTS},
    benchmark=DIVE.benchmark._replace(budget=5_000_000),
)

ENTRIES = (DECISION, DIVE, DECISION_V0, DIVE_V0)
