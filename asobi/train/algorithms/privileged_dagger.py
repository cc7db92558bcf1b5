"""A pupil that plays, and copies what the baseline would have done in its place had it known the truth.

This is DAgger with a privileged teacher. The best guess at that teacher's action also undoes any bias of the filter,
so the pupil can outdo a baseline that has only the filter.
"""

import numpy as np
import torch

from asobi.envs.vector import GameVectorEnv
from asobi.policies.loading import load_policy
from asobi.policies.network import Network
from asobi.train.algorithms.supervised_learners import Pupil
from asobi.train.recipes import SupervisedRecipe

STEPS, PASSES = 64, 3  # of each environment in a lesson, and over what is kept of them
HAND_OVER = 0.05  # the share of the run by which the pupil plays in every environment
CLOSE = 0.004  # of an action, beyond which an error costs in proportion, and not as its square


class Understudy(Pupil):
    """For a task that `HasPrivilegedObservations`."""

    def __init__(self, env: GameVectorEnv, recipe: SupervisedRecipe, seed: int) -> None:
        task = env.batch.task
        super().__init__(env, recipe, seed, len(task.observation_layout), len(task.action_layout))
        self._teacher = load_policy("baseline", env)
        self._random = np.random.default_rng(seed)

    def lesson(self) -> None:
        env = self._env
        network = self.network()
        seen = []
        taught = []
        led = env.batch.all_rows >= env.num_envs * (1 - self._left) / HAND_OVER
        for _ in range(STEPS):
            observations = self._task.observations.flat
            revealed, stakes = self._task.privileged_observations(env.batch.world.truth)
            kept = self._random.random(env.num_envs) < stakes
            actions = network.predict(observations)[0]
            right = np.zeros_like(actions)
            right[kept | led] = self._teacher.predict(revealed[kept | led], deterministic=True)[0]
            seen.append(observations[kept])
            taught.append(right[kept])
            _, terminated, truncated = env.advance(np.where(led[:, None], right, actions))
            env.restart(np.flatnonzero(terminated | truncated))
        inputs = self._normalised(torch.as_tensor(np.concatenate(seen)))
        wanted = torch.as_tensor(np.concatenate(taught))

        def loss(picked: torch.Tensor) -> torch.Tensor:
            return torch.nn.functional.smooth_l1_loss(self._model(inputs[picked]), wanted[picked], beta=CLOSE)

        for _ in range(PASSES):
            self._descend(len(inputs), self._recipe.batch_size, loss)
        self.steps += STEPS * env.num_envs

    def network(self) -> Network:
        return self._stored(np.arange(len(self._mean))[None], "clip")
