"""Ping-pong's manifest: returning one ball, and choosing the returns of a whole rally."""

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
    name="pingpong",
    rig="asobi.rigs.pingpong:PingPongRig",
    robot="asobi.hardware.robots.pingpong.robot_type:PingPongRobotType",
    policy_folder=SHIPPED_POLICIES,
    paper_figures="asobi.evaluation.benchmark.papers.pingpong:figures",
)
# A discount counts steps, and a miss makes a step long. So with one, the policy would learn to make players miss.
RALLY_PPO = {
    "envs": 1024,
    "rollout": 32,
    "batch_size": 2048,
    "learning_rate": 0.002,
    "entropy": 0,
    "network": (64, 64),
    "gamma": 1,
    "exploration": 0.2,
}
VARIED_PLAYERS = {"players": "varied"}
# The players are to be pleased about as well as by a robot that always plays the same ball.
RALLY_TRAINING = VARIED_PLAYERS | {"reward_weights": {"pleasure": 25}}

RETURN = register(
    "PingPong-v1",
    summary="Return one ball to a given spot, with a given speed and spin",
    game=GAME,
    task="asobi.envs.pingpong.task:ReturnTask",
    worlds={
        "fast": "asobi.envs.pingpong.fast:FastWorld",
        "bullet": "asobi.envs.pingpong.bullet:BulletWorld",
        "robot": "asobi.hardware.robots.pingpong.world:RobotWorld",
    },
    controllers={"planner": "asobi.baselines.pingpong:Planner"},
    max_episode_steps=500,  # 5 s; a ball normally ends sooner
    tuning=["--episodes 2048 --set level=amateur,elite --set follow_return=false"],
    benchmark=BenchmarkTerms(
        episodes=5000,
        budget=12_000_000,
        hard={"level": ("elite",)},
        hard_tuning=["--episodes 2048 --set follow_return=false"],
        oracle="asobi.baselines.oracles.pingpong:PingPongOracle",
        constant=(0,) * 5,
        hard_constant=(0,) * 5,
    ),
    ppo={
        "steps": 20_000_000,
        "learning_rate": 0.0015,
        "network": (64, 64),
        "envs": 2048,
        "batch_size": 2048,
        "gamma": 1,
        "entropy": 0,
        "exploration": 0.15,
        "mirror": True,
    },
    recipe=[
        Stage(
            algo="ppo",
            steps=30_000_000,
            parameters={"network": (128, 128), "learning_rate": 0.002},
            options={"level": ("amateur", "amateur", "elite"), "follow_return": False, "stroke_seen": 0.5},
        ),
        Stage(
            algo="ppo",
            steps=20_000_000,
            parameters={"network": (128, 128), "learning_rate": 0.0007, "exploration": 0.04},
            options={
                "level": ("amateur", "elite"),
                "follow_return": False,
                "stroke_seen": 0.5,
                "reward_weights": {"speed_error": -0.3},
            },
        ),
    ],
)

RALLY = register(
    "PingPongRally-v0",
    summary="Choose each return for five minutes, so that the player wants to play again",
    game=GAME,
    task="asobi.envs.rally.task:RallyTask",
    worlds={
        "fast": "asobi.envs.rally.fast:FastWorld",
        "bullet": "asobi.envs.rally.bullet:BulletWorld",
        "robot": "asobi.hardware.robots.rally.world:RobotWorld",
    },
    controllers={"meta-ai": "asobi.baselines.rally:MetaAi", "fixed": "asobi.baselines.rally:Fixed"},
    max_episode_steps=600,  # more than the longest `duration` takes
    recordable=False,  # a rally is recorded as its single balls, which are episodes of PingPong-v0
    tuning=["--episodes 1024"],
    benchmark=BenchmarkTerms(
        slow_episodes=2,
        budget=20_000_000,
        hard={"players": "held-out"},
        hard_stand_in=VARIED_PLAYERS,
        constant=(0.01, -0.06),
        hard_constant=(0.27, -0.81),
    ),
    ppo=dict(RALLY_PPO, steps=20_000_000),
    recipe=[
        Stage(algo="ppo", steps=15_000_000, parameters={"critic": "state"}, options=RALLY_TRAINING),
        Stage(
            algo="ppo",
            steps=5_000_000,
            parameters={"critic": "state", "exploration": 0.05, "learning_rate": 0.0005},
            options=RALLY_TRAINING,
        ),
    ],
)

RETURN_V0 = register_older_version("PingPong-v0", RETURN, defaults=EVERY_TICK | {"reward_weights": {"accuracy": 1}})

ENTRIES = (RETURN, RALLY, RETURN_V0)
