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
# The approach's `learned` meets near players, an observer who is late, and a lower lidar, which sees less of a bend.
APPROACH_TRAINING = {"latency": 0.05, "distance": (1.0, 5.5), "lapses": 0.1, "rig": {"lidar": {"height": 1.07}}}
APPROACH_WEIGHTS = {"unsafe": -10, "crowding": -2, "time": -0.08}
# After the first stage, the arm often falls just short of a player who bends back.
REACHING_FARTHER = APPROACH_TRAINING | {"randomize": 1.5, "reward_weights": APPROACH_WEIGHTS | {"force": -0.05}}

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
    recipe=[
        Stage(
            algo="ppo",
            steps=30_000_000,
            parameters={},
            options=APPROACH_TRAINING | {"reward_weights": APPROACH_WEIGHTS},
        ),
        Stage(
            algo="ppo",
            steps=8_000_000,
            parameters={"learning_rate": 0.001, "exploration": 0.3, "entropy": 0},
            options=REACHING_FARTHER,
        ),
    ],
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

APPROACH_WEIGHTS_V0 = {"touch": 1, "success": 4, "unsafe": -8, "time": -0.1, "progress": 0.3, "crowding": -2}
APPROACH_WEIGHTS_V0 |= {"trip": 0, "reach": 0}
APPROACH_PPO_V0 = {"envs": 1024, "rollout": 32, "batch_size": 4096, "gae_lambda": 0.95, "entropy": 0, "gamma": 0.997}
APPROACH_V0 = register_older_version(
    "DarumasanApproach-v0",
    APPROACH,
    defaults=EVERY_TICK | {"reward_weights": APPROACH_WEIGHTS_V0},
    # Asked at every tick, a policy from scratch touches less surely than one that starts from the controller.
    recipe=[
        Stage(
            algo="ppo",
            init="tuned",
            steps=40_000_000,
            parameters=dict(APPROACH_PPO_V0, learning_rate=0.0006),
            options={
                "latency": 0.05,
                "distance": (1.2, 5.5),
                "lapses": 0.1,
                "reward_weights": {"touch": 8, "force": -0.1, "time": -0.15, "return_error": -2, "unsafe": -20},
            },
        ),
        Stage(
            algo="ppo",
            steps=16_000_000,
            parameters=dict(APPROACH_PPO_V0, learning_rate=0.0005, bootstrap=False),
            options={
                "rig": {"lidar": {"height": 1.07}},
                "distance": (1.0, 5.5),
                "lapses": 0.05,
                "reward_weights": {"touch": 6, "force": 0, "time": -0.2, "crowding": -6, "unsafe": -20},
            },
        ),
    ],
)

ENTRIES = (WHOLE_GAME, JUDGE, APPROACH, WHOLE_GAME_V0, JUDGE_V0, APPROACH_V0)
