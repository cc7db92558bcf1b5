"""What the darumasan robot looks like: an i-Cart with a mast, the lidar, the telescopic arm and the avatar."""

from cmath import rect
from math import sqrt

from asobi.envs.canvas import PAPER
from asobi.envs.darumasan.picture import BAD, ROBOT
from asobi.envs.darumasan.scene import Gesture
from asobi.envs.scene.chassis import DECK, WHEEL_RADIUS
from asobi.envs.scene.engine import Quaternion
from asobi.envs.scene.looks import DARK, METAL, SIDEWAYS, Prop, lidar_parts, shadow
from asobi.envs.scene.studio import Studio, drum, pill
from asobi.physics.geometry import Point
from asobi.rigs.darumasan import TIP_RADIUS, DarumasanRig

FORWARDS: Quaternion = (0, sqrt(0.5), 0, sqrt(0.5))  # lays a turned shape along x
MAST = -0.04  # m ahead of the axle


class Robot:
    def __init__(self, studio: Studio, rig: DarumasanRig) -> None:
        half, arm, shelf = rig.base.width / 2, rig.arm, rig.arm.height + 0.05
        length, tip = arm.max_extension / 2 + 0.1, arm.x - 2 * TIP_RADIUS
        wheels = [(0, side * (half - 0.02), WHEEL_RADIUS) for side in (1, -1)]
        reach = rig.lidar.x - MAST
        self._body = Prop(
            studio,
            [
                shadow(studio, rig.base.radius, 1.25 * half, -0.04),
                studio.box((0.34, 2 * half - 0.1, 0.13), (-0.06, 0, 0.14), ROBOT),
                studio.box((0.38, 2 * half, 0.015), (-0.06, 0, DECK - 0.025), METAL),
                *(studio.turned(drum(WHEEL_RADIUS, 0.04), DARK, wheel, tilt=SIDEWAYS) for wheel in wheels),
                studio.turned(pill(0.04, 0.08), DARK, (-0.19, 0, 0.04)),
                studio.box((0.04, 0.04, shelf - DECK + 0.02), (MAST, 0, (shelf + DECK - 0.02) / 2), METAL),
                studio.box((abs(reach), 0.05, 0.01), (MAST + reach / 2, 0, rig.lidar.height - 0.075), METAL),
                *lidar_parts(studio, rig.lidar),
                studio.box((tip - MAST - 0.02, 0.055, 0.055), ((tip + MAST - 0.02) / 2, 0, arm.height), DARK),
                studio.turned(drum(0.1, 0.015), METAL, (MAST, 0, shelf)),
            ],
        )
        stages = [
            studio.box((length, across, across), (tip - length / 2 - back, 0, arm.height), colour)
            for across, back, colour in ((0.04, 0.01, ROBOT), (0.025, 0.0, METAL))
        ]
        hand = studio.turned(pill(0.025, 0.05), BAD, (arm.x - 0.025, 0, arm.height))
        self._stages = Prop(studio, stages[:1]), Prop(studio, [stages[1], hand])
        self._avatar = Prop(
            studio,
            [
                studio.turned(pill(0.06, 0.17), PAPER, (0, 0, shelf + 0.08)),
                studio.turned(pill(0.07, 0.14), PAPER, (0, 0, shelf + 0.22)),
                studio.turned(pill(0.07, 0.14), ROBOT, (-0.015, 0, shelf + 0.228)),
                *(studio.turned(pill(0.014, 0.028), DARK, (0.058, side, shelf + 0.225)) for side in (0.03, -0.03)),
                studio.turned(pill(0.018, 0.12), ROBOT, (0, 0.075, shelf + 0.09)),
            ],
        )
        self._right_arms = (
            Prop(studio, [studio.turned(pill(0.018, 0.12), ROBOT, (0, -0.075, shelf + 0.09))]),
            Prop(studio, [studio.turned(pill(0.018, 0.2), ROBOT, (0.08, -0.075, shelf + 0.135), tilt=FORWARDS)]),
        )

    def place(self, position: Point, facing: Point, extension: float, gesture: Gesture) -> None:
        self._body.place(position, facing)
        for stage, share in zip(self._stages, (0.5, 1.0), strict=True):
            stage.place(position + facing * share * max(extension, 0.0), facing)
        seat, turned = position + facing * MAST, facing if gesture.looking else -facing
        if gesture.pointing:
            turned = facing * rect(1.0, gesture.bearing)
        self._avatar.place(seat, turned)
        self._right_arms[gesture.pointing].place(seat, turned)
        self._right_arms[not gesture.pointing].hide()
