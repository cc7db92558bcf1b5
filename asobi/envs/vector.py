"""The one native vector environment: a whole batch in each compiled call."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from asobi.core.errors import AsobiError, unknown_name_error
from asobi.core.kernel import kernel
from asobi.core.layout import Layout
from asobi.core.records import Flags, Floats, Indices
from asobi.envs.batch import RENDER_MODES, Batch, check_render_mode
from asobi.envs.pacing import step_period
from asobi.envs.saved_state import SavedState
from asobi.envs.task import Image
from asobi.envs.vector_info import Info, InfoCollector

Outcomes = tuple[NDArray[np.float64], Flags, Flags]
"""Each environment's reward, `terminated` and `truncated`."""


@kernel
def _read_outcomes(
    rows: Indices,
    ignored: Flags,
    step_limit: float,
    steps: Indices,
    reported: Outcomes,
    outcomes: Outcomes,
) -> None:
    """Count a step of `rows`, and copy their rewards and endings. A row that is `ignored` gets zeros."""
    reported_rewards, reported_terminated, reported_truncated = reported
    rewards, terminated, truncated = outcomes
    for row in rows:
        steps[row] += 1
        counts = not ignored[row]
        rewards[row] = reported_rewards[row] if counts else 0.0
        terminated[row] = counts and reported_terminated[row]
        truncated[row] = counts and (reported_truncated[row] or steps[row] >= step_limit)


class GameVectorEnv(VectorEnv[Floats, NDArray[Any], NDArray[Any]]):
    """Any asobi environment, `num_envs` times over. It returns what `SyncVectorEnv` would, in each autoreset mode.

    `threads` is the most threads to play on. By default a large batch uses every core, or `OMP_NUM_THREADS`.
    """

    def __init__(
        self,
        env_id: str,
        num_envs: int = 1,
        max_episode_steps: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        backend: str = "fast",
        render_mode: str | None = None,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        modes = [mode.value for mode in AutoresetMode]
        if not isinstance(autoreset_mode, AutoresetMode) and autoreset_mode not in modes:
            raise unknown_name_error("autoreset_mode", autoreset_mode, modes)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.render_mode = check_render_mode(render_mode)
        self.batch = Batch(env_id, num_envs, backend, options, threads)
        task = self.batch.task
        self.num_envs = num_envs
        self.metadata = {
            "render_modes": RENDER_MODES,
            "render_fps": 1 / step_period(task),
            "autoreset_mode": self.autoreset_mode,
        }
        self.single_observation_space = task.observation_layout.space()
        self.single_action_space = task.action_layout.space()
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        limit = self.batch.entry.max_episode_steps if max_episode_steps is None else max_episode_steps
        if limit != -1 and limit < 1:
            raise AsobiError(f"max_episode_steps must be at least 1, or -1 for no limit, not {limit}")
        self._step_limit = np.inf if limit == -1 else float(limit)
        self._action_shape = (num_envs, *task.action_layout.shape)
        self._steps = np.zeros(num_envs, np.int64)
        self._finished = np.zeros(num_envs, np.bool_)
        self._collector = InfoCollector(self.batch)
        if backend == "robot":  # compile now, since a robot could not wait for that in its first step
            _read_outcomes(np.arange(0), self._finished, self._step_limit, self._steps, *self._outcome_arrays())
            self._info(self._finished)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Floats, Info]:
        """Environment `i` gets `seed + i`, or `seed[i]`.

        `options={"reset_mask": flags}` resets only those flagged. Any other options are as for `set_options`.
        """
        changes = dict(options or {})
        mask = np.asarray(changes.pop("reset_mask", np.ones(self.num_envs, np.bool_)))
        if mask.shape != (self.num_envs,) or mask.dtype != np.bool_:
            raise AsobiError(f"reset_mask must be {self.num_envs} booleans, not {mask.dtype} of shape {mask.shape}")
        if changes:
            self.batch.set_options(changes)
        rows = np.flatnonzero(mask)
        if seed is not None:
            seeds = range(seed, seed + self.num_envs) if isinstance(seed, int | np.integer) else seed
            if len(seeds) != self.num_envs:
                raise AsobiError(f"give one seed, or one for each of {self.num_envs} environments, not {len(seeds)}")
            for row in rows.tolist():
                row_seed = seeds[row]
                if row_seed is not None:
                    self.batch.seed(row, row_seed)
        self.restart(rows)
        return self.batch.task.observations.shaped.copy(), {}

    def step(self, actions: NDArray[Any]) -> tuple[Floats, NDArray[np.float64], Flags, Flags, Info]:
        if self.autoreset_mode is AutoresetMode.DISABLED and self._finished.any():
            raise AsobiError("autoreset is disabled: reset the finished environments with options={'reset_mask': …}")
        if self.autoreset_mode is AutoresetMode.SAME_STEP:
            return self._step_and_reset(actions)
        playing = ~self._finished
        observations = np.empty_like(self.batch.task.observations.shaped)

        def finish_slice(rows: Indices) -> None:
            # Environments that ended at the last step were stepped too, which is cheaper than leaving them out.
            part = slice(rows[0], rows[-1] + 1)
            self._collector.gather(rows, playing)
            finished = rows[self._finished[part]]
            if len(finished):
                self.batch.reset_on_this_thread(finished)
                self._steps[finished] = 0
            observations[part] = self.batch.task.observations.shaped[part]

        self._collector.begin()
        rewards, terminated, truncated = self.advance(actions, finish_slice)
        self._finished = terminated | truncated
        return observations, rewards, terminated, truncated, self._collector.info()

    def _step_and_reset(self, actions: NDArray[Any]) -> tuple[Floats, NDArray[np.float64], Flags, Flags, Info]:
        rewards, terminated, truncated = self.advance(actions)
        observations = self.batch.task.observations.shaped
        ended = terminated | truncated
        info = self._info(~ended)
        if ended.any():
            final = np.full(self.num_envs, None, dtype=object)
            for row in np.flatnonzero(ended):
                final[row] = observations[row].copy()
            info |= {"final_obs": final, "_final_obs": ended, "final_info": self._info(ended)}
            info["_final_info"] = ended.copy()
            self.restart(np.flatnonzero(ended))
        return observations.copy(), rewards, terminated, truncated, info

    def advance(self, actions: NDArray[Any], then: Callable[[Indices], None] | None = None) -> Outcomes:
        """Step with no autoreset and no `info`. Return the rewards, `terminated` and `truncated`.

        `then` is as for `Batch.step`.
        """
        reported, outcomes = self._outcome_arrays()

        def read_slice(rows: Indices) -> None:
            _read_outcomes(rows, self._finished, self._step_limit, self._steps, reported, outcomes)
            if then:
                then(rows)

        self.batch.step(actions, self._action_shape, read_slice)
        _, terminated, truncated = outcomes
        if (terminated[0] or truncated[0]) and (terminated | truncated).all():
            self.batch.world.finish()
        return outcomes

    def _outcome_arrays(self) -> tuple[Outcomes, Outcomes]:
        """The task's own rewards and endings, and new arrays for copies of them."""
        reports = self.batch.task.reports
        size = self.num_envs
        copies = np.empty(size), np.empty(size, np.bool_), np.empty(size, np.bool_)
        return (reports["reward"], reports["terminated"], reports["truncated"]), copies

    def restart(self, rows: Indices) -> None:
        """Start the next episode in each of `rows`."""
        self.batch.reset(rows)
        self._steps[rows] = 0
        self._finished[rows] = False

    def set_options(self, **options: Any) -> None:
        """Change some of the environment's options, in each environment from its next reset on."""
        self.batch.set_options(options)

    @property
    def state_layout(self) -> Layout:
        """The names and units of the columns of `state()`."""
        return self.batch.state_layout

    def state(self) -> Floats:
        """Each environment's true state, for critics and analysis. A policy that reads it cannot be deployed."""
        return self.batch.true_states()

    def get_state(self) -> SavedState:
        """All that decides how these episodes and the later ones go on, for `set_state`."""
        return self.batch.save(self._steps, self._finished)

    def set_state(self, state: SavedState) -> Floats:
        """Go on from a saved state, and return the observations. The state of one episode is copied to all."""
        self.batch.restore(state)
        self._steps[:] = state.steps
        self._finished[:] = state.finished
        if self.autoreset_mode is AutoresetMode.SAME_STEP:  # in which no finished episode waits for the next step
            self.restart(np.flatnonzero(self._finished))
        return self.batch.task.observations.shaped.copy()

    def _info(self, mask: Flags) -> Info:
        """The `info` of the environments in `mask`, in Gymnasium's vector form."""
        self._collector.begin()
        self._collector.gather(self.batch.all_rows, mask)
        return self._collector.info()

    def render(self) -> tuple[Image, ...] | None:
        return tuple(self.batch.draw(row) for row in range(self.num_envs)) if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        self.batch.close()
