"""Where a base was at any recent moment, between and after its reports.

A Pioneer reports ten times a second. Holding its last turn rate for that long can misplace a person at 4 m by 0.2 m, so
the commands that were sent since are run through the base's model.
"""

from cmath import phase, rect
from collections import deque
from math import inf
from typing import Any

import numpy as np

from asobi.core.kernel import kernel
from asobi.core.records import Record, Rows
from asobi.hardware.devices.interface import BaseState
from asobi.physics.geometry import Point
from asobi.physics.wheeled import Base, Motion, Motors, Twist, drive
from asobi.rigs.parts import WheeledBase

COMMAND_DELAY = 0.015  # s until a command takes effect; about one packet and a half at 9600 baud
_KEPT = 64  # reports and commands: over half a second of either


class Leg(Record):
    command: Twist
    duration: float  # s


@kernel
def _follow(bases: Rows[Base], legs: Any, motors: Rows[Motors]) -> None:
    for leg in legs:
        drive(bases[0], leg.command, motors[0], leg.duration)


class Reckoning:
    def __init__(self, rig: WheeledBase, first: BaseState) -> None:
        self._motors = Motors.one(**rig.motors)
        self._model = Base.zeros(1)
        self._states = deque([first], _KEPT)
        self._commands = deque([(-inf, (0.0, 0.0))], _KEPT)
        self._origin = 0j
        self._turn = 1 + 0j

    def reported(self, state: BaseState) -> None:
        if state.time > self._states[-1].time:
            self._states.append(state)

    def commanded(self, time: float, speed: float, turn_rate: float) -> None:
        if (speed, turn_rate) != self._commands[-1][1]:
            self._commands.append((time + COMMAND_DELAY, (speed, turn_rate)))

    def place(self, position: Point, facing: Point) -> None:
        """Say where in the field the base, which is at rest, now stands."""
        state = self._states[-1]
        self._turn = facing / rect(1.0, state.heading)
        self._origin = position - state.position * self._turn

    def at(self, time: float) -> Motion:
        """In the field's frame."""
        state = next((state for state in reversed(self._states) if state.time <= time), self._states[0])
        pose = (self._origin + state.position * self._turn, rect(1.0, state.heading) * self._turn)
        self._model[0] = (state.speed, state.turn_rate, pose)
        legs = []
        end = time
        for start, twist in reversed(self._commands):
            if end <= state.time:
                break
            if start < end:
                legs.append((twist, end - max(start, state.time)))
                end = start
        _follow(self._model, np.array(legs[::-1], Leg.dtype), self._motors)
        speed, turn_rate, (position, facing) = self._model.item(0)
        return Motion(position, phase(facing), speed, turn_rate)
