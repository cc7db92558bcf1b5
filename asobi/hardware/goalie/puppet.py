"""The scene's robot as the emulators' joints and IMU."""

from math import tau
from typing import Any

import numpy as np

from asobi.envs.goalie.body import Array, matrix_of
from asobi.envs.goalie.bullet_engine import BulletEngine
from asobi.envs.goalie.motion_table import SETTLING, Rehearsal, no_shot
from asobi.envs.goalie.state import TICK
from asobi.hardware.emulators.dynamixel.tables import MODELS
from asobi.physics.humanoid import JOINTS, ROLES
from asobi.physics.servo import SUPPLY
from asobi.physics.vectors import GRAVITY
from asobi.rigs.parts import Servo

_RATED_VOLTAGE = 12.0  # V, of the emulated servos' figures
_STEP = tau / 4096  # rad, to which a servo rounds its goal


class Puppet:
    """While it is `held` there is no physics: the trunk stays put, and a joint that has torque is at its goal."""

    def __init__(self, rehearsal: Rehearsal) -> None:
        self._rehearsal, body = rehearsal, rehearsal.body
        self.scene = rehearsal.scene(BulletEngine, 1)
        self.state: Any = self.scene.states[0]
        self.drives: Any = body.drives[:JOINTS].copy()
        """What the servos ask of the joints, by role."""
        self.drives["max_torque"] = 0.0
        self.joints: list[tuple[Servo, _Joint]] = [
            (joint, _Joint(self, ROLES.index(role), joint)) for role, joint in body.rig.joints.present.items()
        ]
        self.place(no_shot(body.rig, 1))

    @property
    def limp(self) -> bool:
        return not self.drives["max_torque"].any()

    def place(self, scenarios: Any) -> None:
        """Hold it on its mark, as it stands in its halt pose."""
        self.scene.reset(np.arange(1), scenarios)
        self.held, self.told, self._acceleration = True, True, np.zeros(3)

    def settle(self) -> None:
        """Let it find its balance in this engine, which is not quite where it found it in the rehearsal's."""
        players, shot = self.scene.players, self.scene.players["scenario"]["shot"].copy()
        players["scenario"]["shot"], players["awake"] = no_shot(self.scene.body.rig, 1)["shot"], True
        for _ in range(round(SETTLING / TICK)):
            self.scene.tick()
        players["scenario"]["shot"], players["awake"], players["ticks"] = shot, False, -1
        self.scene.tick()  # to the shot's time 0
        self.state["speeds"] = self.state["trunk"]["spin"] = 0

    def tick(self) -> None:
        if self.held:
            return
        if self.told:
            player: Any = self.scene.players[0]
            player["told"]["slots"][:JOINTS], self.told = self.drives, False
            player["awake"] |= self.limp or np.abs(self.drives["goal"] - self._rehearsal.halt).max() > _STEP
        before = self.state["trunk"]["velocity"].copy()
        self.scene.tick()
        self._acceleration = (self.state["trunk"]["velocity"] - before) / TICK

    def inertial(self) -> tuple[Array, Array, Array]:
        """See `Imu`."""
        trunk = self.state["trunk"]
        rotation = matrix_of(trunk["turn"])
        return trunk["spin"], np.add(self._acceleration, (0, 0, GRAVITY)) @ rotation, rotation

    def close(self) -> None:
        self.scene.engine.close()


class _Joint:
    """See `Joint`. Its angles are the URDF's, and torques cross over as shares of the stall torque."""

    def __init__(self, puppet: Puppet, slot: int, servo: Servo) -> None:
        body, player = puppet.scene.body, puppet.scene.players[:1]
        self._puppet, self._slot = puppet, slot
        self._sign, self._rest = float(body.signs[slot]), float(body.rests[slot])
        self._scale = body.drives["max_torque"][slot] / (MODELS[servo.model].stall_torque * SUPPLY / _RATED_VOLTAGE)
        self._angles, self._speeds, self._torques = puppet.state["angles"], puppet.state["speeds"], player["motors"][0]

    def hold(self, angle: float, stiffness: float, max_torque: float) -> None:
        puppet, goal = self._puppet, self._sign * (angle - self._rest)
        puppet.drives[self._slot], puppet.told = (goal, self._scale * stiffness, self._scale * max_torque), True
        if puppet.held and max_torque:
            self._angles[self._slot] = goal

    def state(self) -> tuple[float, float, float]:
        slot, sign = self._slot, self._sign
        torque = sign * self._torques.item(slot) / self._scale
        return self._rest + sign * self._angles.item(slot), sign * self._speeds.item(slot), torque
