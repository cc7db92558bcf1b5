"""A hand-made controller for tag, which drives past the player at arm's length. Any command takes it by name:

asobi eval Tag-v0 examples.own_controller:DriveBy
asobi deploy tag.toml examples.own_controller:DriveBy --emulate
"""

from typing import Any

import numpy as np

PASSING = 0.8  # m between centres
LOOK_AHEAD = 0.6  # s of the player's walk
GAIN = 3.0  # of the top turn rate, for each radian


class DriveBy:
    def __init__(self, env: Any) -> None:
        self._layout = env.unwrapped.batch.task.observation_layout  # docs/tag.md lists its fields

    def predict(
        self, observation: Any, state: Any = None, episode_start: Any = None, deterministic: bool = True
    ) -> Any:
        """For one observation or a batch. A controller with a memory would return it in place of None."""

        def field(name: str) -> Any:
            return observation[..., self._layout.index(name)]

        x, y = (field(f"players[0].{axis}") + LOOK_AHEAD * field(f"players[0].v{axis}") for axis in "xy")
        bearing = np.arctan2(y, x)
        side = np.where(y > 0, 1, -1)
        tangent = bearing - side * np.arcsin(PASSING / np.maximum(np.hypot(x, y), PASSING))
        heading = np.where(field("robot.touched") > 0, bearing - side * np.pi, tangent)
        speed = np.where(field("robot.touched") > 0, np.abs(bearing) > 1, np.cos(heading))
        return np.stack([speed, GAIN * heading], axis=-1).clip(-1, 1).astype(np.float32), None
