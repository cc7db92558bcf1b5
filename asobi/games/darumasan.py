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
APPROACH_PPO = {"envs": 512, "rollout": 64, "batch_size": 4096, "gae_lambda": 0.95, "entropy": 0, "gamma": 0.997}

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
    benchmark=BenchmarkTerms(budget=15_000_000, hard=STRICT_FREEZE),
    recipe=[
        Stage(algo="supervised", steps=20_000_000, parameters={}, options={"strictness": (0.02, 0.3), "fidget": 0.6})
    ],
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
    recipe=[
        Stage(
            algo="ppo",
            init="tuned",
            steps=40_000_000,
            parameters=dict(APPROACH_PPO, learning_rate=0.0006),
            options={
                "latency": 0.05,
                "distance": (1.2, 5.5),
                "lapses": 0.1,
                "reward_weights": {
                    "touch": 8,
                    "success": 4,
                    "force": -0.1,
                    "time": -0.15,
                    "return_error": -2,
                    "unsafe": -20,
                },
            },
        ),
        # After the first stage, the arm often falls just short of a player who bends back. A lower lidar sees less of
        # the bend, so the policy learns to reach farther.
        Stage(
            algo="ppo",
            steps=12_000_000,
            parameters=dict(APPROACH_PPO, learning_rate=0.0004),
            options={
                "rig": {"lidar": {"height": 1.07}},
                "distance": (1.5, 5.5),
                "lapses": 0.05,
                "reward_weights": {"touch": 6, "force": 0, "crowding": -6, "unsafe": -20},
            },
        ),
    ],
)

WHOLE_GAME_V0 = register_older_version(
    "Darumasan-v0",
    WHOLE_GAME,
    defaults=EVERY_TICK
    | {
        "reward_weights": {
            "delay": -0.02,
            "unsafe": -8.0,
            "time": -0.005,
            "touch": 0.0,
            "progress": 0.0,
            "crowding": 0.0,
        }
    },
    max_episode_steps=3000,
    parts={"judge": "asobi/DarumasanJudge-v0", "approach": "asobi/DarumasanApproach-v0"},
    ppo={},
)

JUDGE_V0 = register_older_version(
    "DarumasanJudge-v0",
    JUDGE,
    defaults=EVERY_TICK | {"reward_weights": {"delay": -0.02}},
    ppo={},
)

APPROACH_V0 = register_older_version(
    "DarumasanApproach-v0",
    APPROACH,
    defaults=EVERY_TICK
    | {"reward_weights": {"touch": 1.0, "unsafe": -8.0, "time": -0.1, "progress": 0.3, "crowding": -2.0}},
    max_episode_steps=400,
    ppo={},
)

ENTRIES = (WHOLE_GAME, JUDGE, APPROACH, WHOLE_GAME_V0, JUDGE_V0, APPROACH_V0)
