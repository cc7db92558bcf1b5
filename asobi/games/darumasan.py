"""Darumasan's manifest. The recipes punish an unsafe touch more heavily than the default rewards do."""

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
    name="darumasan",
    rig="asobi.rigs.darumasan:DarumasanRig",
    robot="asobi.hardware.robots.darumasan.robot_type:DarumasanRobotType",
    policy_folder=SHIPPED_POLICIES,
    paper_figures="asobi.evaluation.benchmark.papers.darumasan:figures",
)
WORLDS = {
    "fast": "asobi.envs.darumasan.fast:FastWorld",
    "bullet": "asobi.envs.darumasan.bullet:BulletWorld",
    "robot": "asobi.hardware.robots.darumasan.world:RobotWorld",
}
STRICT_FREEZE = {"strictness": 0.03, "players": 4, "noise": 2}
PPO = {"network": (64, 64), "envs": 2048}
APPROACH_WEIGHTS_V0 = {"touch": 1, "success": 4, "unsafe": -8, "time": -0.1, "progress": 0.3, "crowding": -2}
APPROACH_WEIGHTS_V0 |= {"trip": 0, "reach": 0}
TAUGHT_PPO = {
    "network": (128, 128),
    "mirror": False,
    "envs": 1024,
    "rollout": 32,
    "batch_size": 4096,
    "gae_lambda": 0.95,
    "entropy": 0,
    "gamma": 0.997,
}
# An approach that is learned from scratch does as well in `fast`, but its arm often falls short in the other worlds.
TAUGHT_APPROACH = [
    Stage(
        algo="ppo",
        init="tuned",
        steps=40_000_000,
        parameters=dict(TAUGHT_PPO, learning_rate=0.0006),
        options={
            **EVERY_TICK,
            "latency": 0.05,
            "distance": (1.2, 5.5),
            "lapses": 0.1,
            "reward_weights": dict(APPROACH_WEIGHTS_V0, touch=8, force=-0.1, time=-0.15, return_error=-2, unsafe=-20),
        },
    ),
    # A lower lidar sees less of a player's bend, so the policy learns to reach farther. Near players teach it to park.
    Stage(
        algo="ppo",
        steps=16_000_000,
        parameters=dict(TAUGHT_PPO, learning_rate=0.0005, bootstrap=False),
        options={
            **EVERY_TICK,
            "rig": {"lidar": {"height": 1.07}},
            "distance": (1.0, 5.5),
            "lapses": 0.05,
            "reward_weights": dict(APPROACH_WEIGHTS_V0, touch=6, force=0, time=-0.2, crowding=-6, unsafe=-20),
        },
    ),
]

# It has no recipe of its own: each part is trained, and the two policies are joined.
WHOLE_GAME = register(
    "Darumasan-v1",
    summary='The whole game of red light, green light, with the robot as "it"',
    game=GAME,
    task="asobi.envs.darumasan.task:GameTask",
    worlds=WORLDS,
    controllers={"it": "asobi.baselines.darumasan.whole_game:WholeGame"},
    max_episode_steps=3000,
    parts={"judge": "asobi/DarumasanJudge-v1", "approach": "asobi/DarumasanApproach-v1"},
    ppo=dict(PPO, steps=6_000_000, mirror=True, learning_rate=0.002, gae_lambda=0.8, entropy=0.002, bootstrap=False),
    tuning=["--episodes 256"],
    benchmark=BenchmarkTerms(slow_episodes=20, budget=15_000_000, hard=STRICT_FREEZE),
)

JUDGE = register(
    "DarumasanJudge-v1",
    summary="One freeze: call out the players who move, and overlook their arms",
    game=GAME,
    task="asobi.envs.darumasan.task:JudgeTask",
    worlds=WORLDS,
    controllers={"threshold": "asobi.baselines.darumasan.judge:Threshold"},
    max_episode_steps=60,  # never reached, since the freeze ends after 51
    tuning=["--episodes 1024"],
    benchmark=BenchmarkTerms(budget=2_000_000, hard=STRICT_FREEZE),
    ppo=dict(PPO, steps=400_000, slots=True, rollout=4, epochs=4, learning_rate=0.004, entropy=0),
    recipe=[Stage(algo="ppo", steps=1_200_000, parameters={}, options={"strictness": (0.02, 0.3), "fidget": 0.6})],
)

APPROACH = register(
    "DarumasanApproach-v1",
    summary="Drive to the nearest player, touch them with the telescopic arm, and return to the observer",
    game=GAME,
    task="asobi.envs.darumasan.task:ApproachTask",
    worlds=WORLDS,
    controllers={"approach": "asobi.baselines.darumasan.approach:Approach"},
    max_episode_steps=400,
    tuning=["--episodes 1024"],
    benchmark=BenchmarkTerms(budget=20_000_000),
    ppo=dict(PPO, steps=10_000_000, mirror=True, batch_size=2048, learning_rate=0.004, gamma=0.995, entropy=0.005),
    recipe=TAUGHT_APPROACH,
)

GAME_WEIGHTS_V0 = {"right": 0, "false_out": -2, "delay": -0.02, "unsafe": -8, "time": -0.005}
GAME_WEIGHTS_V0 |= dict.fromkeys(("touch", "trip", "reach", "crowding"), 0)
WHOLE_GAME_V0 = register_older_version(
    "Darumasan-v0",
    WHOLE_GAME,
    defaults=EVERY_TICK | {"reward_weights": GAME_WEIGHTS_V0},
    parts={"judge": "asobi/DarumasanJudge-v0", "approach": "asobi/DarumasanApproach-v0"},
)

JUDGE_V0 = register_older_version(
    "DarumasanJudge-v0",
    JUDGE,
    defaults=EVERY_TICK | {"reward_weights": {"delay": -0.02}},
    benchmark=JUDGE.benchmark._replace(budget=15_000_000),
)

APPROACH_V0 = register_older_version(
    "DarumasanApproach-v0",
    APPROACH,
    defaults=EVERY_TICK | {"reward_weights": APPROACH_WEIGHTS_V0},
    recipe=TAUGHT_APPROACH,
)

ENTRIES = (WHOLE_GAME, JUDGE, APPROACH, WHOLE_GAME_V0, JUDGE_V0, APPROACH_V0)
