"""A person's build and posture, as both simulators shape them."""

from typing import Annotated

from asobi.core.records import Rows
from asobi.envs.people.gait import Person
from asobi.physics.geometry import Point

# All assumed. Widths are for a person of BODY_RADIUS, and scale with their own radius.
HALF_WIDTH, HALF_DEPTH = 0.17, 0.12  # m, of the torso
ARM_SIDE, ARM_RADIUS = 0.22, 0.04  # m from the middle to each shoulder, and round the arm
ARM_LENGTH = 0.4  # of the height
MODEL_HEIGHT = 1.7  # m, of a person of BODY_RADIUS
STRIDE = 1.2  # m for two steps
ARM_SWING = 0.32  # rad to and fro, at a full walk
FOOTPRINT = 0.15  # m round the middle, within which a base would be on their toes


class Body(Person):
    """The torso is an upright elliptic cylinder round `position`, and each arm is straight.

    The chest, from the waist to the shoulders, can bend back on a hinge at the front of the waist. It takes the
    shoulders with it.
    """

    height: float  # m
    bend: float  # m by which the front of the chest goes back for each metre above the waist
    arms: Annotated[Rows[Point], 2]  # the left and the right: m forward + i m to the left for each metre that it drops
