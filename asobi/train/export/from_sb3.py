"""Converting a user's Stable-Baselines3 model and its `VecNormalize` into a `Network`. Both files are pickles.

The model may be sb3-contrib's `RecurrentPPO`, and may have trained under `VecFrameStack`.
"""

import pickle
from pathlib import Path
from typing import Any, cast

import numpy as np
from gymnasium.spaces import Box, flatdim
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.save_util import load_from_zip_file
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import StackedObservations, VecNormalize
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from asobi.core.errors import AsobiError
from asobi.core.layout import ImageLayout
from asobi.core.records import Floats
from asobi.core.registry import qualified_name
from asobi.core.seeds import training_seed
from asobi.envs.vector import GameVectorEnv
from asobi.policies.network import Architecture, Network
from asobi.policies.simple import RandomPolicy
from asobi.train.algorithms.networks import ACTIVATIONS

TOLERANCE = 1e-5
RECURRENT_TOLERANCE = 1e-4  # since the model's own rounding errors add up in its memory
CHECKED_STEPS = 100  # of random play in each environment of the batch
_NO_CLIP = float(np.finfo(np.float32).max)
_RECURRENT_POLICY = "sb3_contrib.common.recurrent.policies:RecurrentActorCriticPolicy"
_WHAT_CONVERTS = (
    "only the MlpPolicy of PPO, A2C, SAC, TD3, DDPG or DQN and RecurrentPPO's MlpLstmPolicy convert, "
    "with ReLU, Tanh or SiLU"
)


def convert(model: Path, statistics: Path | None, env: GameVectorEnv) -> tuple[Network, float]:
    """Return the network, and the largest difference between its actions and the model's during random play."""
    if isinstance(env.batch.task.observation_layout, ImageLayout):
        raise AsobiError(f"{model}: a model of pixels does not convert; asobi.evaluate takes it as it is")
    policy, saved = _read_model(model)
    normaliser = _read_normaliser(statistics) if statistics else None
    frames = _check_spaces(model, policy, env)
    if normaliser and _check_spaces(statistics, normaliser, env) not in (1, frames):
        raise AsobiError(f"{statistics} and {model} do not stack the same number of frames")
    _check_normalised(model, saved, normaliser, cast(Box, env.single_observation_space))
    network = _network(model, policy, normaliser, frames)
    network.check(len(env.batch.task.observation_layout), len(env.batch.task.action_layout.units()))
    difference = _largest_difference(network, policy, normaliser, env)
    tolerance = RECURRENT_TOLERANCE if network.architecture.memory else TOLERANCE
    if not difference <= tolerance:
        raise AsobiError(f"{model}: converted, its actions would be off by {difference:.1e}, over {tolerance:.0e}")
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
    if kind not in (ActorCriticPolicy, SACPolicy, TD3Policy, DQNPolicy) and qualified_name(kind) != _RECURRENT_POLICY:
        raise AsobiError(f"{path}: its policy is a {kind.__name__}; {_WHAT_CONVERTS}")
    keywords = saved["policy_kwargs"] | ({"use_sde": saved["use_sde"]} if issubclass(kind, ActorCriticPolicy) else {})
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


def _frame_stack(env: GameVectorEnv, frames: int) -> StackedObservations[Any]:
    return StackedObservations(env.num_envs, frames, cast(Box, env.single_observation_space))


def _check_spaces(path: Path | None, loaded: Any, env: GameVectorEnv) -> int:
    """Return the number of frames that its observations hold."""
    frames, remainder = divmod(flatdim(loaded.observation_space), flatdim(env.single_observation_space))
    is_stacked = frames > 1 and not remainder
    observations = _frame_stack(env, frames).stacked_observation_space if is_stacked else env.single_observation_space
    for kind, ours in (("observation", observations), ("action", env.single_action_space)):
        space = getattr(loaded, f"{kind}_space")
        if space != ours:
            how = "other bounds" if space.shape == ours.shape else f"the shape {space.shape}, not {ours.shape}"
            raise AsobiError(
                f"{path}: its {kind}s have {how}, so it was not made for {env.batch.entry.name} with these options, "
                "or a wrapper changed them"
            )
    return frames


def _check_normalised(path: Path, saved: dict[str, Any], normaliser: VecNormalize | None, space: Box) -> None:
    """Refuse statistics that are missing or not needed. The evidence is the last observations that the model stores.

    Every model stores the observations that it saw. An on-policy model also stores raw ones, but only under
    `VecNormalize`. An off-policy model always stores raw ones: under `VecNormalize` they are of the same step, and
    otherwise of the step before. A frame of zeros is the padding of a stack.
    """
    seen = saved.get("_last_obs")
    raw = saved.get("_last_original_obs")
    on_policy = issubclass(saved["policy_class"], ActorCriticPolicy)
    if on_policy and saved.get("num_timesteps"):
        normalised = raw is not None
    elif seen is None or raw is None:  # it has not learned, or was loaded onto a new environment and saved again
        return
    elif not all(space.contains(frame) or not frame.any() for frame in seen.reshape(-1, *space.shape)):
        normalised = True
    else:
        normalised = normaliser is not None and raw.shape == seen.shape and _looks_normalised(normaliser, raw, seen)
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


def _network(path: Path, policy: Any, normaliser: Any, frames: int) -> Network:
    modules, output = _actor(policy)
    activation = next((name for name, kind in ACTIVATIONS.items() if kind is policy.activation_fn), "relu")
    for index, module in enumerate(modules):
        expected_type = nn.Linear if index % 2 else ACTIVATIONS[activation]
        if type(module) is not (expected_type if index else FlattenExtractor):
            raise AsobiError(f"{path}: its actor has a {type(module).__name__}; {_WHAT_CONVERTS}")
    inputs = flatdim(policy.observation_space)
    mean = np.zeros(inputs)
    std = np.ones(inputs)
    padding = np.zeros(inputs // frames)
    clip = _NO_CLIP
    if normaliser and normaliser.norm_obs:
        mean = np.resize(normaliser.obs_rms.mean, inputs)
        std = np.resize(np.sqrt(normaliser.obs_rms.var + normaliser.epsilon), inputs)
        clip = min(normaliser.clip_obs, _NO_CLIP)
        if normaliser.obs_rms.mean.size < inputs:  # the stack was padded with zeros that were already normalised
            padding = normaliser.obs_rms.mean
    layers = modules[1::2]
    arrays = {"observation.mean": mean, "observation.std": std}
    for index, layer in enumerate(layers):
        arrays |= {f"layers.{index}.{name}": values.numpy() for name, values in layer.state_dict().items()}
    shape = {"layers": len(layers), "activation": activation, "output": output, "observation_clip": clip}
    if frames > 1:
        shape["frames"] = frames
        arrays["observation.padding"] = padding
    if lstm := getattr(policy, "lstm_actor", None):
        if not lstm.bias or lstm.bidirectional or lstm.proj_size:
            raise AsobiError(f"{path}: its LSTM has no bias, two directions or a projection, so it does not convert")
        shape["memory"] = {"layers": lstm.num_layers, "before": 0, "passes_input": False}
        for index, parameters in enumerate(lstm.all_weights):
            input_weight, output_weight, input_bias, output_bias = (one.numpy(force=True) for one in parameters)
            arrays[f"memory.{index}.weight"] = np.hstack([input_weight, output_weight])
            arrays[f"memory.{index}.bias"] = input_bias + output_bias
    return Network(Architecture.check(shape), arrays)


def _largest_difference(network: Network, policy: Any, normaliser: Any, env: GameVectorEnv) -> float:
    """Between the actions of the network and of the model, which gets what its wrappers would give it."""
    player = RandomPolicy(env.batch.task)
    stack = _frame_stack(env, network.architecture.frames or 1)
    normalises_first = normaliser and normaliser.observation_space == env.single_observation_space
    observations, _ = env.reset(seed=training_seed(0, "conversion"))
    starts = np.ones(env.num_envs, np.bool_)
    our_state = None
    their_state = None
    differences = []
    for _ in range(CHECKED_STEPS):
        stack.stacked_obs[starts] = 0
        seen = normaliser.normalize_obs(observations) if normalises_first else observations
        seen, _ = stack.update(seen, np.zeros_like(starts), [])
        if normaliser and not normalises_first:
            seen = normaliser.normalize_obs(seen)
        expected, their_state = policy.predict(seen, their_state, starts, deterministic=True)
        actions, our_state = network.predict(observations, our_state, starts)
        differences.append(np.abs(actions - expected).max())
        _, terminated, truncated = env.advance(player.predict(observations)[0])
        starts = terminated | truncated
        env.restart(np.flatnonzero(starts))
        observations = env.batch.task.observations.flat.copy()
    return float(np.max(differences))
