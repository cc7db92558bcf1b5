"""Converting a user's Stable-Baselines3 model and its `VecNormalize` into a `Network`. Both files are pickles."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from asobi.core.errors import AsobiError
from asobi.core.records import Floats
from asobi.core.seeds import training_seed
from asobi.envs.vector import GameVectorEnv
from asobi.policies.loading import RandomPolicy
from asobi.policies.network import Architecture, Network
from asobi.train.algorithms.networks import ACTIVATIONS

TOLERANCE = 1e-5
CHECKED_STEPS = 100  # of random play in each environment of the batch
_NO_CLIP = float(np.finfo(np.float32).max)
_WHAT_CONVERTS = "only the MlpPolicy of PPO, A2C, SAC, TD3, DDPG or DQN converts, with ReLU, Tanh or SiLU"


def convert(model: Path, statistics: Path | None, env: GameVectorEnv) -> tuple[Network, float]:
    """Return the network, and the largest difference between its actions and the model's during random play."""
    policy, saved = _read_model(model)
    normaliser = _read_normaliser(statistics) if statistics else None
    _check_spaces(model, policy, env)
    if normaliser:
        _check_spaces(statistics, normaliser, env)
    _check_normalised(model, saved, normaliser)
    network = _network(model, policy, normaliser)
    observations = _observations_of_random_play(env)
    network.check(observations.shape[1], len(env.batch.task.action_layout.units()))
    expected, _ = policy.predict(
        normaliser.normalize_obs(observations) if normaliser else observations, deterministic=True
    )
    difference = float(np.abs(network.predict(observations)[0] - expected).max())
    if not difference <= TOLERANCE:
        raise AsobiError(f"{model}: converted, its actions would be off by {difference:.1e}, over {TOLERANCE:.0e}")
    return network, difference


def _read_model(path: Path) -> tuple[Any, dict[str, Any]]:
    """Return the policy, and the model's other fields. Loading the whole model would allocate its replay buffer."""
    with path.open("rb") as file:
        try:
            saved: Any
            saved, weights, _ = load_from_zip_file(file, device="cpu")
            kind = saved["policy_class"]
        except Exception as error:  # a pickle may raise anything
            raise AsobiError(f"{path}: cannot be read as a Stable-Baselines3 model ({error!r})") from error
    if kind not in (ActorCriticPolicy, SACPolicy, TD3Policy, DQNPolicy):
        raise AsobiError(f"{path}: its policy is a {kind.__name__}; {_WHAT_CONVERTS}")
    keywords = saved["policy_kwargs"] | ({"use_sde": saved["use_sde"]} if kind is ActorCriticPolicy else {})
    policy = kind(saved["observation_space"], saved["action_space"], lambda _: 0.0, **keywords)
    policy.load_state_dict(weights["policy"])
    return policy, saved


def _read_normaliser(path: Path) -> VecNormalize:
    with path.open("rb") as file:
        try:
            normaliser = pickle.load(file)
        except Exception as error:
            raise AsobiError(f"{path}: cannot be read as a VecNormalize ({error!r})") from error
    if not isinstance(normaliser, VecNormalize):
        raise AsobiError(f"{path}: it holds a {type(normaliser).__name__}, not a VecNormalize")
    return normaliser


def _check_spaces(path: Path | None, loaded: object, env: GameVectorEnv) -> None:
    for kind in ("observation", "action"):
        space = getattr(loaded, f"{kind}_space")
        ours = getattr(env, f"single_{kind}_space")
        if space != ours:
            how = "other bounds" if space.shape == ours.shape else f"the shape {space.shape}, not {ours.shape}"
            raise AsobiError(
                f"{path}: its {kind}s have {how}, so it was not made for {env.batch.entry.name} with these options, "
                "or a wrapper changed them"
            )


def _check_normalised(path: Path, saved: dict[str, Any], normaliser: VecNormalize | None) -> None:
    """Refuse statistics that are missing or not needed. The evidence is the last observations that the model stores.

    Every model stores the observations that it saw. An on-policy model also stores raw ones, but only under
    `VecNormalize`. An off-policy model always stores raw ones: under `VecNormalize` they are of the same step, and
    otherwise of the step before.
    """
    seen = saved.get("_last_obs")
    raw = saved.get("_last_original_obs")
    space = saved["observation_space"]
    on_policy = saved["policy_class"] is ActorCriticPolicy
    if on_policy and saved.get("num_timesteps"):
        normalised = raw is not None
    elif seen is None or raw is None:  # it has not learned, or was loaded onto a new environment and saved again
        return
    elif ((seen < space.low) | (seen > space.high)).any():
        normalised = True
    else:
        normalised = normaliser is not None and _looks_normalised(normaliser, raw, seen)
    if normalised and normaliser is None:
        raise AsobiError(f"{path} was trained under VecNormalize; give the file that its save wrote, as --vecnormalize")
    if normaliser is not None and not normalised:
        raise AsobiError(f"{path} was trained without VecNormalize; leave out --vecnormalize")


def _looks_normalised(normaliser: VecNormalize, raw: Floats, seen: Floats) -> bool:
    """Whether most `seen` values are no nearer to the `raw` ones than to those normalised.

    They need not be equal, since the statistics may have been saved later than the model.
    """
    nearer_to_raw = np.abs(seen - raw) < np.abs(seen - np.asarray(normaliser.normalize_obs(raw)))
    return bool(nearer_to_raw.mean() < 0.5)


def _actor(policy: Any) -> tuple[list[nn.Module], str]:
    """The modules that give a deterministic action, in order, and how the last one's result is bounded."""
    if isinstance(policy, ActorCriticPolicy):
        output = "clip" if policy.action_space.shape else "argmax"
        if policy.squash_output:
            output = "tanh"
        return [policy.pi_features_extractor, *policy.mlp_extractor.policy_net, policy.action_net], output
    if isinstance(policy, DQNPolicy):
        return [policy.q_net.features_extractor, *policy.q_net.q_net], "argmax"
    actor = policy.actor
    if isinstance(policy, TD3Policy):
        return [actor.features_extractor, *actor.mu[:-1]], "tanh"
    mean_layers = actor.mu if actor.use_sde and actor.clip_mean else [actor.mu]
    return [actor.features_extractor, *actor.latent_pi, *mean_layers], "tanh"


def _network(path: Path, policy: Any, normaliser: Any) -> Network:
    modules, output = _actor(policy)
    activation = next((name for name, kind in ACTIVATIONS.items() if kind is policy.activation_fn), "relu")
    for index, module in enumerate(modules):
        expected_type = nn.Linear if index % 2 else ACTIVATIONS[activation]
        if type(module) is not (expected_type if index else FlattenExtractor):
            raise AsobiError(f"{path}: its actor has a {type(module).__name__}; {_WHAT_CONVERTS}")
    mean = np.zeros(policy.observation_space.shape)
    std = np.ones(policy.observation_space.shape)
    clip = _NO_CLIP
    if normaliser and normaliser.norm_obs:
        mean = normaliser.obs_rms.mean
        std = np.sqrt(normaliser.obs_rms.var + normaliser.epsilon)
        clip = min(normaliser.clip_obs, _NO_CLIP)
    layers = modules[1::2]
    arrays = {"observation.mean": mean, "observation.std": std}
    for index, layer in enumerate(layers):
        arrays |= {f"layers.{index}.{name}": values.numpy() for name, values in layer.state_dict().items()}
    shape = {"layers": len(layers), "activation": activation, "output": output, "observation_clip": clip}
    return Network(Architecture.check(shape), arrays)


def _observations_of_random_play(env: GameVectorEnv) -> Floats:
    player = RandomPolicy(env.batch.task)
    seen = [env.reset(seed=training_seed(0, "conversion"))[0]]
    for _ in range(CHECKED_STEPS):
        seen.append(env.step(player.predict(seen[-1])[0])[0])
    return np.concatenate(seen)
