"""DAgger with a privileged teacher: the student learns what the baseline would do if it knew the true state.

The best guess at that teacher's action also undoes any bias of the robot's filter. The student can therefore beat the
baseline, which normally has only the filter's estimates.
"""

import numpy as np
import torch

from asobi.envs.task import HasPrivilegedObservations
from asobi.envs.vector import GameVectorEnv
from asobi.policies.loading import load_policy
from asobi.policies.network import Network
from asobi.train.algorithms.supervised_learners import SupervisedLearner
from asobi.train.recipes import SupervisedRecipe

ROUND_STEPS = 64  # of each environment
EPOCHS = 3  # over the samples that a round keeps
HANDOVER_SHARE = 0.05  # of the run, by the end of which the student acts in every environment
HUBER_DELTA = 0.004  # of an action; a larger error costs in proportion, and not as its square


class PrivilegedDagger(SupervisedLearner):
    """Learns a continuous action, for a task that `HasPrivilegedObservations`."""

    def __init__(
        self, env: GameVectorEnv, task: HasPrivilegedObservations, recipe: SupervisedRecipe, seed: int
    ) -> None:
        super().__init__(env, recipe, seed, len(env.batch.task.observation_layout), len(env.batch.task.action_layout))
        self._privileged_observations = task.privileged_observations
        self._teacher = load_policy("baseline", env)
        self._random = np.random.default_rng(seed)

    def train_round(self) -> None:
        env = self._env
        student = self.network()
        kept_observations = []
        kept_labels = []
        teacher_acts = env.batch.all_rows >= env.num_envs * (1 - self._share_left) / HANDOVER_SHARE
        for _ in range(ROUND_STEPS):
            observations = self._task.observations.flat
            privileged, keep_probability = self._privileged_observations(env.batch.world.truth)
            keep = self._random.random(env.num_envs) < keep_probability
            actions, _ = student.predict(observations)
            labelled = keep | teacher_acts
            teacher_actions = np.zeros_like(actions)
            teacher_actions[labelled] = self._teacher.predict(privileged[labelled], deterministic=True)[0]
            kept_observations.append(observations[keep])
            kept_labels.append(teacher_actions[keep])
            _, terminated, truncated = env.advance(np.where(teacher_acts[:, None], teacher_actions, actions))
            env.restart(np.flatnonzero(terminated | truncated))
        inputs = self._normalised(torch.as_tensor(np.concatenate(kept_observations)))
        labels = torch.as_tensor(np.concatenate(kept_labels))

        def loss(minibatch: torch.Tensor) -> torch.Tensor:
            outputs = self._model(inputs[minibatch])
            return torch.nn.functional.smooth_l1_loss(outputs, labels[minibatch], beta=HUBER_DELTA)

        for _ in range(EPOCHS):
            self._train_epoch(len(inputs), loss)
        self.steps += ROUND_STEPS * env.num_envs

    def network(self) -> Network:
        return self._as_network(np.arange(len(self._mean))[None], "clip")
