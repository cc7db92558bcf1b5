"""Learners for games in which a policy only decides, and its decisions change nothing that it sees before them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import chain, pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.linalg import block_diag
from torch import nn

from asobi.envs.task import Task
from asobi.envs.vector import GameVectorEnv
from asobi.policies.network import Architecture, Network
from asobi.train.algorithms.sb3_learner import ACTIVATIONS, OBSERVATION_CLIP, use_one_thread
from asobi.train.recipes import SupervisedRecipe

LEAST_SPREAD = 1e-3  # of an input, so that one which never varied in training is not magnified later
OPEN_MIND = 0.1  # at the start, the weight of a term that keeps every choice's chance in step with its worth


class Pupil(ABC):
    """It watches episodes, deciding nothing, while the task's `labels()` say what it should have done."""

    def __init__(self, env: GameVectorEnv, recipe: SupervisedRecipe, seed: int, inputs: int, outputs: int) -> None:
        use_one_thread()
        torch.manual_seed(seed % 2**32)
        self._env = env
        self._recipe = recipe
        self._task: Any = env.batch.task
        widths = [inputs, *recipe.network]
        layers = [(nn.Linear(*ends), ACTIVATIONS[recipe.activation]()) for ends in pairwise(widths)]
        self._model = nn.Sequential(*chain(*layers), nn.Linear(widths[-1], outputs))
        self._optimiser = torch.optim.Adam(self._model.parameters(), recipe.learning_rate, fused=True)
        self._mean = torch.zeros(inputs)
        self._std = torch.ones(inputs)
        self.steps = 0
        env.reset(seed=seed)

    @abstractmethod
    def lesson(self) -> None:
        """Watch an episode in each environment, and learn from it once."""

    @abstractmethod
    def network(self) -> Network: ...

    @property
    def _left(self) -> float:
        return 1 - self.steps / self._recipe.steps

    def _normalised(self, inputs: torch.Tensor) -> torch.Tensor:
        if not self.steps:
            self._mean = inputs.mean(0)
            self._std = inputs.std(0).clamp(min=LEAST_SPREAD)
        return ((inputs - self._mean) / self._std).clamp(-OBSERVATION_CLIP, OBSERVATION_CLIP)

    def _descend(self, cases: int, at_once: int, loss: Callable[[torch.Tensor], torch.Tensor]) -> None:
        self._optimiser.param_groups[0]["lr"] = self._recipe.learning_rate * self._left
        for picked in torch.split(torch.randperm(cases), at_once):
            self._optimiser.zero_grad()
            torch.autograd.backward(loss(picked))
            nn.utils.clip_grad_norm_(self._model.parameters(), 1.0)
            self._optimiser.step()

    def _stored(self, columns: NDArray[np.int64], output: str) -> Network:
        """The model once for each row of `columns`, side by side."""
        slots = len(columns)
        size = len(self._task.observation_layout)
        arrays = {"observation.mean": np.zeros(size, np.float32), "observation.std": np.ones(size, np.float32)}
        arrays["observation.mean"][columns] = self._mean
        arrays["observation.std"][columns] = self._std
        layers = [layer for layer in self._model if isinstance(layer, nn.Linear)]
        for index, layer in enumerate(layers):
            weight = block_diag(*[layer.weight.detach().numpy()] * slots)
            picking = np.eye(size, dtype=np.float32)[columns.ravel()]
            arrays[f"layers.{index}.weight"] = weight if index else weight @ picking
            arrays[f"layers.{index}.bias"] = np.tile(layer.bias.detach().numpy(), slots)
        shape = {"layers": len(layers), "activation": self._recipe.activation, "observation_clip": OBSERVATION_CLIP}
        return Network(Architecture.check(shape | {"output": output}), arrays)

    def state(self) -> dict[str, Any]:
        parameters = {"policy": self._model.state_dict(), "optimiser": self._optimiser.state_dict()}
        return {"steps": self.steps, "parameters": parameters, "normalisation": {"mean": self._mean, "std": self._std}}

    def restore(self, state: dict[str, Any]) -> None:
        self.steps = state["steps"]
        self._mean = state["normalisation"]["mean"]
        self._std = state["normalisation"]["std"]
        self._model.load_state_dict(state["parameters"]["policy"])
        self._optimiser.load_state_dict(state["parameters"]["optimiser"])


def slot_columns(task: Task) -> NDArray[np.int64]:
    """For each number of the action, the observation's fields that belong to no slot, and then its own."""
    fields = list(task.observation_layout.fields)
    slots = list(task.action_layout.fields)
    owners = [next((slot for slot in slots if name.startswith(f"{slot}.")), None) for name in fields]
    return np.array([[at for whose in (None, slot) for at, one in enumerate(owners) if one == whose] for slot in slots])


class Judge(Pupil):
    """One small network serves every slot of the action.

    An answer is the right sign of a number of the next action, times what a mistake costs; 0 where it does not count.
    """

    def __init__(self, env: GameVectorEnv, recipe: SupervisedRecipe, seed: int) -> None:
        self._columns = slot_columns(env.batch.task)
        super().__init__(env, recipe, seed, self._columns.shape[1], 1)

    def lesson(self) -> None:
        env = self._env
        seen = []
        answered = []
        ended = False
        steps = self.steps
        while not ended:
            right = self._task.labels()
            seen.append(self._task.observations.flat[:, self._columns][right != 0])
            answered.append(right[right != 0])
            _, terminated, truncated = env.advance(np.zeros_like(right))
            ended = bool((terminated | truncated).all())
            steps = steps + env.num_envs
        env.restart(env.batch.all_rows)
        inputs = self._normalised(torch.as_tensor(np.concatenate(seen)))
        answers = torch.as_tensor(np.concatenate(answered))

        def loss(picked: torch.Tensor) -> torch.Tensor:
            margins = self._model(inputs[picked])[:, 0] * answers[picked].sign()
            return (nn.functional.softplus(-margins) * answers[picked].abs()).mean()

        self._descend(len(inputs), self._recipe.batch_size, loss)
        self.steps = steps

    def network(self) -> Network:
        return self._stored(self._columns, "tanh")


class Chooser(Pupil):
    """For an action whose first choice is to wait, and whose others are final. Its `batch_size` counts episodes.

    The answers are what each other choice would gain now over waiting for ever. What waiting one step is worth follows
    from those, backwards through the episode, so every choice at every step has an exact value.
    """

    def __init__(self, env: GameVectorEnv, recipe: SupervisedRecipe, seed: int) -> None:
        task = env.batch.task
        super().__init__(env, recipe, seed, len(task.observation_layout), len(task.action_layout.units()))

    def lesson(self) -> None:
        env = self._env
        seen = []
        answered = []
        played = [np.ones(self._env.num_envs, np.bool_)]
        while played[-1].any():
            seen.append(self._task.observations.flat.copy())
            answered.append(self._task.labels())
            _, terminated, truncated = env.advance(np.zeros(env.num_envs, np.int64))
            played.append(played[-1] & ~(terminated | truncated))
        env.restart(env.batch.all_rows)
        inputs, gains, playing = (torch.as_tensor(np.stack(one, axis=1)) for one in (seen, answered, played[:-1]))
        inputs[playing] = self._normalised(inputs[playing])

        def loss(picked: torch.Tensor) -> torch.Tensor:
            live = playing[picked]
            logs = self._model(inputs[picked][live]).log_softmax(-1)
            chances, worth = np.zeros((2, *live.shape, logs.shape[1]), np.float32)
            chances[live] = logs.detach().exp()
            worth[..., 1:] = gains[picked]
            for step in reversed(range(1, int(live.sum(1).max()))):
                worth[:, step - 1, 0] = (chances[:, step] * worth[:, step]).sum(-1)
            values = torch.as_tensor(worth[live])
            values -= values.amin(-1, keepdim=True)
            # Left to the expected return alone, it rules out a costly choice before it has learned when that pays.
            return -torch.sum(values * (logs.exp() + OPEN_MIND * self._left**3 * logs)) / len(values)

        self._descend(env.num_envs, self._recipe.batch_size, loss)
        self.steps += int(playing.sum())

    def network(self) -> Network:
        return self._stored(np.arange(len(self._mean))[None], "argmax")
