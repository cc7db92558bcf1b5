"""The recipes that `asobi train ENV` runs by default. They weigh failure more heavily than the default rewards do."""

from collections.abc import Mapping
from typing import Any, NamedTuple

INVENTED = "invented-people.csv"
"""As an option's value: a table among the run's input files, which `walkers` writes."""


class Stage(NamedTuple):
    """Each after the first starts by imitating the one before."""

    algo: str
    init: str | None
    parameters: Mapping[str, Any]
    options: Mapping[str, Any]


def _ppo(init: str | None, millions: int, options: Mapping[str, Any], **changes: Any) -> Stage:
    parameters = {"envs": 512, "rollout": 64, "batch_size": 4096, "gae_lambda": 0.95, "entropy": 0}
    return Stage("ppo", init, {"steps": millions * 10**6, **parameters, **changes}, options)


def _supervised(millions: int, options: Mapping[str, Any], **changes: Any) -> Stage:
    return Stage("supervised", None, {"steps": millions * 10**6, **changes}, options)


_TAG = {"tracks": INVENTED, "noise": 0.3, "reward_weights": {"emergency_stop": -6, "time": -0.25, "approach": 0.5}}
_ARENA = {
    "rollout": 32,
    "batch_size": 2048,
    "learning_rate": 0.0012,
    "gamma": 0.995,
    "gae_lambda": 0.92,
    "entropy": 0.005,
}
_APPROACH = {
    "latency": 0.05,
    "distance": (1.2, 5.5),
    "lapses": 0.1,
    "reward_weights": {"touch": 8, "success": 4, "force": -0.1, "time": -0.15, "return_error": -2, "unsafe": -20},
}
# After the first stage the arm often falls just short of a player who bends back. A lower lidar sees less of the bend,
# so the policy learns to reach farther.
_REACH = {
    "rig": {"lidar": {"height": 1.07}},
    "distance": (1.5, 5.5),
    "lapses": 0.05,
    "reward_weights": {"touch": 6, "force": 0, "crowding": -6, "unsafe": -20},
}
_SHOTS = {
    "speed": (1.2, 4),
    "aim": (0, 1.15),
    "randomize": 1.5,
    "reward_weights": {"goal": -2, "needless_dive": -0.7, "head_contact": -3},
}
_DIVE = {"mirror": True, "lessons": 20, "network": (256, 256), "rollout": 128, "batch_size": 8192, "epochs": 3}
_DIVE |= {"gamma": 0.997, "exploration": 0.07, "learning_rate": 0.00004}
_RETURNS = {"level": ("amateur", "elite"), "follow_return": False, "stroke_seen": 0.3}
_RALLY = {"rollout": 32, "batch_size": 2048, "network": (64, 64), "gamma": 0.96, "gae_lambda": 0.9}
_PLAYERS = {"randomize": 1.3, "reward_weights": {"pleasure": 13}}

STAGES = {
    "asobi/Tag-v0": [_ppo("tuned", 24, _TAG, gamma=0.995, learning_rate=0.0005)],
    "asobi/TagArena-v0": [_ppo("go-round", 60, {"reward_weights": {"emergency_stop": -4}}, **_ARENA)],
    "asobi/DarumasanJudge-v0": [_supervised(20, {"strictness": (0.02, 0.3), "fidget": 0.6})],
    "asobi/DarumasanApproach-v0": [
        _ppo("tuned", 40, _APPROACH, gamma=0.997, learning_rate=0.0006),
        _ppo(None, 12, _REACH, gamma=0.997, learning_rate=0.0004),
    ],
    "asobi/Goalie-v0": [_supervised(80, {}, batch_size=64)],
    "asobi/GoalieDive-v0": [_ppo("asobi.train.shipped.goalie:Teacher", 5, _SHOTS, **_DIVE)],
    "asobi/PingPong-v0": [
        _supervised(30, _RETURNS, network=(192, 192, 192), activation="silu", learning_rate=0.003, batch_size=256)
    ],
    "asobi/PingPongRally-v0": [
        _ppo(None, 30, _PLAYERS | {"reward_weights": {"pleasure": 14}}, **_RALLY, exploration=0.1, learning_rate=0.001),
        _ppo(None, 10, _PLAYERS, **_RALLY, exploration=0.04, learning_rate=0.0003),
    ],
}
"""A game of several parts has none of its own: each part is trained, and they are joined."""
