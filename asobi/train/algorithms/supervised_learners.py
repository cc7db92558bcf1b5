"""Supervised learners for games in which a policy only decides, and sees the same things until it has decided.

They watch episodes in which the robot does nothing, while the task's `labels` say what it should have done.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import block_diag
from torch import nn

from asobi.envs.task import HasLabels, Task
from asobi.envs.vector import GameVectorEnv
from asobi.policies.network import Architecture, Network
from asobi.train.algorithms.networks import OBSERVATION_CLIP, linear_layers, perceptron
from asobi.train.checkpoint import LearnerState
from asobi.train.recipes import SupervisedRecipe

MIN_STD = 1e-3  # of an input, so that one which never varied in training is not magnified later
MAX_GRADIENT_NORM = 1.0
LOG_LIKELIHOOD_WEIGHT = 0.1  # at the start; see `OptimalStopping`


class SupervisedLearner(ABC):
    """A multilayer perceptron, its optimiser, and the normalisation of its inputs."""

    def __init__(self, env: GameVectorEnv, recipe: SupervisedRecipe, seed: int, inputs: int, outputs: int) -> None:
        torch.set_num_threads(1)  # the network is too small to gain from more
        torch.manual_seed(seed % 2**32)
        self._env = env
        self._recipe = recipe
        self._task = env.batch.task
        self._model = perceptron([inputs, *recipe.network, outputs], recipe.activation)
        self._optimiser = torch.optim.Adam(self._model.parameters(), recipe.learning_rate, fused=True)
        self._mean = torch.zeros(inputs)
        self._std = torch.ones(inputs)
        self.steps = 0
        env.reset(seed=seed)

    @abstractmethod
    def train_round(self) -> None:
        """Collect samples in every environment, learn from them, and add to `steps`."""

    @abstractmethod
    def network(self) -> Network:
        """The present policy."""

    @property
    def _share_left(self) -> float:
        """The share of the run's steps that is still to come."""
        return 1 - self.steps / self._recipe.steps

    def _normalised(self, inputs: torch.Tensor) -> torch.Tensor:
        """Normalise `inputs` by the statistics of the first round."""
        if not self.steps:
            self._mean = inputs.mean(0)
            self._std = inputs.std(0).clamp(min=MIN_STD)
        return ((inputs - self._mean) / self._std).clamp(-OBSERVATION_CLIP, OBSERVATION_CLIP)

    def _train_epoch(self, samples: int, loss: Callable[[torch.Tensor], torch.Tensor]) -> None:
        """Make one pass over so many `samples`. `loss` takes the indices of a minibatch."""
        self._optimiser.param_groups[0]["lr"] = self._recipe.learning_rate * self._share_left
        for minibatch in torch.split(torch.randperm(samples), self._recipe.batch_size):
            self._optimiser.zero_grad()
            torch.autograd.backward(loss(minibatch))
            nn.utils.clip_grad_norm_(self._model.parameters(), MAX_GRADIENT_NORM)
            self._optimiser.step()

    def _as_network(self, columns: NDArray[np.int64], output: str) -> Network:
        """One network that holds a copy of the model for each row of `columns`, which picks that copy's inputs."""
        copies = len(columns)
        size = len(self._task.observation_layout)
        arrays = {"observation.mean": np.zeros(size, np.float32), "observation.std": np.ones(size, np.float32)}
        arrays["observation.mean"][columns] = self._mean
        arrays["observation.std"][columns] = self._std
        select_inputs = np.eye(size, dtype=np.float32)[columns.ravel()]
        layers = linear_layers(self._model)
        for index, layer in enumerate(layers):
            weight = block_diag(*[layer.weight.detach().numpy()] * copies)
            arrays[f"layers.{index}.weight"] = weight if index else weight @ select_inputs
            arrays[f"layers.{index}.bias"] = np.tile(layer.bias.detach().numpy(), copies)
        shape = {"layers": len(layers), "activation": self._recipe.activation, "observation_clip": OBSERVATION_CLIP}
        return Network(Architecture.check(shape | {"output": output}), arrays)

    def state(self) -> LearnerState:
        parameters = {"policy": self._model.state_dict(), "optimiser": self._optimiser.state_dict()}
        return {"steps": self.steps, "parameters": parameters, "normalisation": {"mean": self._mean, "std": self._std}}

    def restore(self, state: LearnerState) -> None:
        self.steps = state["steps"]
        self._mean = state["normalisation"]["mean"]
        self._std = state["normalisation"]["std"]
        self._model.load_state_dict(state["parameters"]["policy"])
        self._optimiser.load_state_dict(state["parameters"]["optimiser"])


def _slot_columns(task: Task) -> NDArray[np.int64]:
    """For each element of the action, the columns of the observation that belong to no slot, and then its slot's.

    A slot is a group of fields that is named after an element of the action, such as one player's.
    """
    fields = list(task.observation_layout.fields)
    slots = [
        [column for column, name in enumerate(fields) if name.startswith(f"{slot}.")]
        for slot in task.action_layout.fields
    ]
    shared = [column for column in range(len(fields)) if not any(column in slot for slot in slots)]
    return np.array([shared + slot for slot in slots])


class SlotClassifier(SupervisedLearner):
    """One small binary classifier, which is shared by every element of the action.

    A label is the right sign of an element of the next action, times the cost of a mistake. A label of 0 is ignored.
    """

    def __init__(self, env: GameVectorEnv, task: HasLabels, recipe: SupervisedRecipe, seed: int) -> None:
        self._labels = task.labels
        self._columns = _slot_columns(env.batch.task)
        super().__init__(env, recipe, seed, self._columns.shape[1], 1)

    def train_round(self) -> None:
        env = self._env
        all_inputs = []
        all_labels = []
        ended = False
        steps = self.steps
        while not ended:
            step_labels = self._labels()
            labelled = step_labels != 0
            all_inputs.append(self._task.observations.flat[:, self._columns][labelled])
            all_labels.append(step_labels[labelled])
            _, terminated, truncated = env.advance(np.zeros_like(step_labels))
            ended = bool((terminated | truncated).all())
            steps += env.num_envs
        env.restart(env.batch.all_rows)
        inputs = self._normalised(torch.as_tensor(np.concatenate(all_inputs)))
        labels = torch.as_tensor(np.concatenate(all_labels))

        def loss(minibatch: torch.Tensor) -> torch.Tensor:
            margins = self._model(inputs[minibatch])[:, 0] * labels[minibatch].sign()
            return (nn.functional.softplus(-margins) * labels[minibatch].abs()).mean()

        self._train_epoch(len(inputs), loss)
        self.steps = steps

    def network(self) -> Network:
        return self._as_network(self._columns, "tanh")


class OptimalStopping(SupervisedLearner):
    """Learns a discrete action whose first choice is to wait, and whose others are final.

    The labels are what each final choice would gain now over waiting for ever. The value of waiting one step follows
    from those by backward induction, so every choice at every step has an exact value. `batch_size` counts episodes.
    """

    def __init__(self, env: GameVectorEnv, task: HasLabels, recipe: SupervisedRecipe, seed: int) -> None:
        self._labels = task.labels
        choices = len(env.batch.task.action_layout.units())
        super().__init__(env, recipe, seed, len(env.batch.task.observation_layout), choices)

    def train_round(self) -> None:
        env = self._env
        all_observations = []
        all_gains = []
        still_playing = [np.ones(env.num_envs, np.bool_)]
        while still_playing[-1].any():
            all_observations.append(self._task.observations.flat.copy())
            all_gains.append(self._labels())
            _, terminated, truncated = env.advance(np.zeros(env.num_envs, np.int64))
            still_playing.append(still_playing[-1] & ~(terminated | truncated))
        env.restart(env.batch.all_rows)
        # These are indexed by episode, and then by step.
        inputs = torch.as_tensor(np.stack(all_observations, axis=1))
        gains = torch.as_tensor(np.stack(all_gains, axis=1))
        playing = torch.as_tensor(np.stack(still_playing[:-1], axis=1))
        inputs[playing] = self._normalised(inputs[playing])

        def loss(minibatch: torch.Tensor) -> torch.Tensor:
            valid = playing[minibatch]
            log_probabilities = self._model(inputs[minibatch][valid]).log_softmax(-1)
            probabilities, q_values = np.zeros((2, *valid.shape, log_probabilities.shape[1]), np.float32)
            probabilities[valid] = log_probabilities.detach().exp()
            q_values[..., 1:] = gains[minibatch]
            for step in reversed(range(1, int(valid.sum(1).max()))):
                q_values[:, step - 1, 0] = (probabilities[:, step] * q_values[:, step]).sum(-1)
            advantages = torch.as_tensor(q_values[valid])
            advantages -= advantages.amin(-1, keepdim=True)
            # On the expected return alone, the policy would rule out a costly choice before it learned when that pays.
            # The log-likelihood term, which fades, keeps each choice's probability in proportion to its advantage.
            weight = LOG_LIKELIHOOD_WEIGHT * self._share_left**3
            objective = advantages * (log_probabilities.exp() + weight * log_probabilities)
            return -torch.sum(objective) / len(advantages)

        self._train_epoch(env.num_envs, loss)
        self.steps += int(playing.sum())

    def network(self) -> Network:
        return self._as_network(np.arange(len(self._mean))[None], "argmax")
