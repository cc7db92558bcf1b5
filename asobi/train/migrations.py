"""Bringing the contents of an older checkpoint to the present format. See docs/files.md."""

from typing import Any

import torch

from asobi.train.algorithms.normaliser import VARIANCE_EPSILON

Contents = dict[str, Any]

# What each network's layers were called in Stable-Baselines3's policy: the hidden ones, and the output.
_SB3_LAYERS = {
    "actor": ("mlp_extractor.policy_net.", "action_net."),
    "critic": ("mlp_extractor.value_net.", "value_net."),
}
_JUDGE_SHARED = 3  # the fields of its observation that belong to no slot
_JUDGE_SLOTS = 4


def migrated(contents: Contents) -> Contents:
    """Format 1 differs from 2 only in that its folder has no copies of the files that its options name."""
    if contents["format"] < 3 and contents["run"]["algo"] == "ppo":
        _migrate_sb3_ppo(contents)
    if contents["format"] < 3 and contents["run"]["algo"] == "supervised":
        _migrate_supervised(contents)
    return contents


def _migrate_sb3_ppo(contents: Contents) -> None:
    """Until format 3, PPO was Stable-Baselines3's, with one Adam optimiser for both networks."""
    recipe = contents["run"]["parameters"]
    recipe |= {"precision": "float32"}
    weights = contents["learner"]["parameters"]["policy"]
    adam = contents["learner"]["parameters"]["policy.optimizer"]["state"]  # by each parameter's place in `weights`
    output_index = 2 * len(recipe["network"])  # each hidden layer is followed by its activation
    parameters: Contents = {}
    for part, (hidden, output) in _SB3_LAYERS.items():
        new_names = {"log_std": "log_std"} if part == "actor" and "log_std" in weights else {}
        new_names |= {name: name.removeprefix(hidden) for name in weights if name.startswith(hidden)}
        new_names |= {output + kind: f"{output_index}.{kind}" for kind in ("weight", "bias")}
        parameters[part] = {new: weights[old] for old, new in new_names.items()}

        # A parameter that has not yet been updated, such as the actor's during a warm-up, has no moments.
        states = {name: adam.get(list(weights).index(name), {}) for name in new_names}
        optimiser = {"steps": torch.tensor(min(int(state.get("step", 0)) for state in states.values()))}
        for new, old in (("momentum", "exp_avg"), ("squares", "exp_avg_sq")):
            moments = [state.get(old, torch.zeros_like(weights[name])).ravel() for name, state in states.items()]
            optimiser[new] = torch.cat(moments)
        parameters[f"{part}_optimiser"] = optimiser
    contents["learner"]["parameters"] = parameters


def _migrate_supervised(contents: Contents) -> None:
    """Until format 3, a run could learn from the simulator's labels. It goes on as PPO, from the network that it has.

    The critic and the optimisers start afresh, so the steps are small and there is little exploration.
    """
    run = contents["run"]
    learner = contents["learner"]
    weights = learner["parameters"]["policy"]
    mean, std = (learner["normalisation"][name].double() for name in ("mean", "std"))
    is_judge = run["env"] == "asobi/DarumasanJudge-v0"
    if is_judge:  # its network is of one slot, and PPO's actor has a layer before that
        renumbered = {}
        for name, tensor in weights.items():
            layer, kind = name.split(".")
            renumbered[f"{int(layer) + 1}.{kind}"] = tensor
        weights = renumbered
        mean, std = (torch.cat([one[:_JUDGE_SHARED], one[_JUDGE_SHARED:].repeat(_JUDGE_SLOTS)]) for one in (mean, std))
    run["algo"] = "ppo"
    run["init"] = "supervised"
    run["parameters"] |= {"slots": is_judge, "learning_rate": 1e-4, "exploration": 0.05, "batch_size": 1024, "gamma": 1}
    learner["parameters"] = {"actor": weights}
    learner["normalisation"] = {"mean": mean, "var": std**2 - VARIANCE_EPSILON}
