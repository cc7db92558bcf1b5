"""Playing each return of a rally as an episode of `PingPong-v0`, with a policy of its own.

The `bullet` and `robot` worlds use this. The `fast` world has a statistical model of the returns instead.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import hypot
from pkgutil import resolve_name
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from asobi.core.policy import Policy, act
from asobi.core.random_streams import Key
from asobi.core.records import Floats
from asobi.envs.batch import Batch
from asobi.envs.pacing import PacedPolicy, pacing_of
from asobi.envs.pingpong.task import ReturnTask
from asobi.envs.rally.state import RETURN_DEPTH, RETURN_TOPSPIN
from asobi.envs.rally.task import RallyTask
from asobi.envs.vector import GameVectorEnv

RETURN_ENV_ID = "asobi/PingPong-v0"

# All of these values are assumed.
HOMING_GAIN = 8.0  # 1/s, with which the racket goes home after the hit
MAX_HOMING_SPEED = 3.0  # m/s
MIN_OUTGOING_SPEED = 1.0  # m/s towards the player, above which the robot has hit the ball
CANDIDATE_BALLS = 12  # a simulated player's ball is the best match of this many samples
SPEED_FRACTION_AT_NET = 0.8  # the fraction of a ball's first speed that it still has at the net


@dataclass
class ReturnResult:
    """What the robot saw of one ball. A field that is None is for something that it did not see happen."""

    incoming_time: float | None = None  # s, when the player's ball crossed the net
    ball_speed: float = 0.0  # m/s, at that time
    bounce: complex | None = None  # m, where it bounced on the robot's half
    outgoing_time: float | None = None  # s, when the robot's return crossed the net
    landed: bool = False  # the return landed on the player's half
    speed: float = 0.0  # m/s, horizontal, as it landed
    x: float = 0.0  # m, where it landed


class Returner:
    """Holds one environment of `PingPong-v0`, in `batch`, and the policy that the option `returner` names.

    Args:
        task: The rally's task.
        backend: The backend of `PingPong-v0`, which is `bullet` or `robot`.
        options: More options for `PingPong-v0` and its world.
    """

    def __init__(self, task: RallyTask, backend: str, options: Mapping[str, Any]) -> None:
        # The policy is loaded and first run in a fast world, so that it never gets the robot, nor keeps it waiting.
        loading = resolve_name("asobi.policies.loading")  # by name, because it is in a higher layer
        fast_env = GameVectorEnv(loading.version_for(task.options.returner, RETURN_ENV_ID), rig=task.rig)
        self._policy: Policy = loading.load_policy(task.options.returner, fast_env)
        self._pacing = pacing_of(fast_env.batch.task)
        observations, _ = fast_env.reset(seed=0)
        act(self._policy, observations, None, np.ones(1, np.bool_))

        # This is a `Batch`. Its type is left open because the class of its world depends on `backend`.
        self.batch: Any = Batch(RETURN_ENV_ID, 1, backend, {"rig": task.rig, "noise": task.options.noise, **options})
        self._return_task = cast(ReturnTask, self.batch.task)
        self._home = np.array(task.rig.racket.home)
        self._max_speed = task.rig.racket.max_speed

    def choose_ball(self, rng: np.random.Generator, speed: float) -> None:
        """Seed the next episode so that its simulated ball crosses the net at about `speed`, in m/s."""
        keys = Key.zeros(1)
        speed_errors: dict[int, float] = {}
        for seed in rng.integers(2**62, 2**63, CANDIDATE_BALLS).tolist():
            keys["seed"] = seed
            scenarios = self._return_task.reset(self.batch.all_rows, keys)
            velocity = scenarios["ball"]["velocity"].item(0)
            speed_errors[seed] = abs(SPEED_FRACTION_AT_NET * hypot(*velocity) - speed)
        best_seed = min(speed_errors, key=lambda seed: speed_errors[seed])
        self.batch.seed(0, best_seed)

    def play(
        self, speed: float, x: float, now: Callable[[], float], on_crossing: Callable[[float], None]
    ) -> ReturnResult:
        """Play the incoming ball to the end of its episode. The caller must have reset `batch`.

        Args:
            speed: The horizontal speed with which the return should land, in m/s.
            x: Where it should land, in metres.
            now: Returns the rally's time, in seconds.
            on_crossing: Called with the time at which the return crossed the net.
        """
        task = self._return_task
        target = x, RETURN_DEPTH, speed, RETURN_TOPSPIN
        task.scenarios["target"][0] = target
        task.observations.records["target"][0] = target
        result = ReturnResult()
        try:
            self._run_episode(result, now, on_crossing)
        finally:
            self.batch.world.finish()
        position, velocity, _ = self.batch.world.truth["landing"].item(0)
        result.landed = bool(task.reports["returned"][0])
        result.speed = hypot(velocity[0], velocity[1])
        result.x = position[0]
        return result

    def _run_episode(
        self, result: ReturnResult, now: Callable[[], float], on_crossing: Callable[[float], None]
    ) -> None:
        """Step the environment until its episode ends, and note in `result` the net crossings and the bounce."""
        task = self._return_task
        has_hit = False
        policy = PacedPolicy(self._policy, task, self._pacing)
        for _ in range(self.batch.entry.max_episode_steps):
            observation = task.observations.records[0]
            y = float(observation["ball"]["position"][1])
            vx, vy, vz = observation["ball"]["velocity"].tolist()
            if result.incoming_time is None and y < 0 and vy < 0:
                result.incoming_time = now() - y / vy
                result.ball_speed = hypot(vx, vy, vz)
            tracks = task.estimates["track"]
            if result.bounce is None and tracks["bounces"][0]:
                bounce_x, bounce_y, _ = tracks["landing"].item(0)
                result.bounce = complex(bounce_x, bounce_y)
            if result.incoming_time is not None and vy > MIN_OUTGOING_SPEED:
                has_hit = True
                if result.outgoing_time is None and y > 0:
                    result.outgoing_time = now() - y / vy
                    on_crossing(result.outgoing_time)

            actions = self._homing_actions(observation["racket"]["position"]) if has_hit else policy.action()
            self.batch.step(actions, (1, len(task.action_layout)))
            if task.reports["terminated"][0]:
                break

    def _homing_actions(self, racket_position: Floats) -> NDArray[np.float64]:
        """Return a batch of one action, which moves the racket home for the next ball and turns it to face forward."""
        velocity = HOMING_GAIN * (self._home - racket_position)
        velocity = velocity * min(1, MAX_HOMING_SPEED / (hypot(*velocity) + 1e-9))
        return np.array([[*velocity / self._max_speed, 0, 0]])
