"""Playing each return for real: a `PingPong-v0` in another world, with a policy of its own."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from math import hypot
from pkgutil import resolve_name
from typing import Any

import numpy as np

from asobi.core.policy import act
from asobi.core.random_streams import Key
from asobi.envs.batch import Batch
from asobi.envs.rally.state import DEPTH, TOPSPIN
from asobi.envs.vector import GameVectorEnv

ENV = "asobi/PingPong-v0"
# All assumed.
HOMING, HURRY = 8.0, 3.0  # 1/s and m/s, with which the racket goes home for the next ball
GOING = 1.0  # m/s towards the player, of a ball that has been hit
CHOICES, AT_THE_NET = 12, 0.8  # balls from which a simulated player's is picked; the share of its speed that gets there


@dataclass
class Stroke:
    """What the robot saw of one ball. Times are of the net's crossings."""

    came: float | None = None  # s
    ball_speed: float = 0.0  # m/s, then
    bounce: complex | None = None  # m, where it landed on the robot's half
    went: float | None = None
    landed: bool = False  # on the player's half
    speed: float = 0.0  # m/s and m, as it did
    x: float = 0.0


class Returner:
    def __init__(self, task: Any, backend: str, options: Mapping[str, Any]) -> None:
        model = GameVectorEnv(ENV, rig=task.rig)  # so that the policy is never handed the robot, nor keeps it waiting
        self._policy = resolve_name("asobi.policies.loading:load_policy")(task.options.returner, model)
        act(self._policy, model.reset(seed=0)[0], None, np.ones(1, np.bool_))
        self.batch: Any = Batch(ENV, 1, backend, {"rig": task.rig, "noise": task.options.noise, **options})
        self._home = np.array(task.rig.racket.home)
        self._max_speed = task.rig.racket.max_speed

    def choose_ball(self, random: np.random.Generator, speed: float) -> None:
        """Make the next simulated ball one that crosses the net at about that speed."""
        keys = Key.zeros(1)
        misses = {}
        for seed in random.integers(2**62, 2**63, CHOICES).tolist():
            keys["seed"] = seed
            velocity = self.batch.task.reset(self.batch.all_rows, keys)["ball"]["velocity"].item(0)
            misses[seed] = abs(AT_THE_NET * hypot(*velocity) - speed)
        self.batch.seed(0, min(misses, key=misses.__getitem__))

    def play(self, speed: float, x: float, now: Callable[[], float], crossed: Callable[[float], None]) -> Stroke:
        """A ball that is coming, to its end. `crossed` is told when the return is over the net."""
        batch = self.batch
        task = self.batch.task
        stroke = Stroke()
        struck = False
        state = None
        task.scenarios["target"][0] = task.observations.records["target"][0] = x, DEPTH, speed, TOPSPIN
        try:
            for step in range(batch.entry.max_episode_steps):
                seen = task.observations.records[0]
                y = float(seen["ball"]["position"][1])
                velocity = seen["ball"]["velocity"].tolist()
                if stroke.came is None and y < 0 and velocity[1] < 0:
                    stroke.came = now() - y / velocity[1]
                    stroke.ball_speed = hypot(*velocity)
                if stroke.bounce is None and task.beliefs["track"]["bounces"][0]:
                    stroke.bounce = complex(*task.beliefs["track"]["landing"].item(0)[:2])
                struck |= stroke.came is not None and velocity[1] > GOING
                if struck and stroke.went is None and y > 0 and velocity[1] > GOING:
                    crossed(went := now() - y / velocity[1])
                    stroke.went = went
                if struck:
                    actions = self._homeward(seen["racket"]["position"])
                else:
                    actions, state = act(self._policy, task.observations.flat.copy(), state, np.array([not step]))
                batch.step(actions, (1, len(task.action_layout)))
                if task.reports["terminated"][0]:
                    break
        finally:
            batch.world.finish()
        (stroke.x, _, _), (across, along, _), _ = batch.world.truth["landing"].item(0)
        stroke.landed = bool(task.reports["returned"][0])
        stroke.speed = hypot(across, along)
        return stroke

    def _homeward(self, position: Any) -> Any:
        velocity = HOMING * (self._home - position)
        return np.array([[*velocity * min(1, HURRY / (hypot(*velocity) + 1e-9)) / self._max_speed, 0, 0]])
