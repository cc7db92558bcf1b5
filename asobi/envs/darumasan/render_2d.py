"""Darumasan from above: the people as the lidar's plane cuts them, the robot with its arm, and whom it has called."""

from typing import Any

import numpy as np

from asobi.envs.darumasan.body_sections import Ellipse, arm_at, torso_at
from asobi.envs.darumasan.rules import HOME
from asobi.envs.darumasan.state import CATCHING, JUDGING, OBSERVER, OVER
from asobi.envs.rendering.canvas import INK, PAPER, SIZE, Canvas, Colour, arc, text_bar
from asobi.envs.task import Image
from asobi.rigs.darumasan import DarumasanRig

GRID: Colour = (230, 228, 222)
ROBOT: Colour = (0, 114, 178)
PEOPLE: tuple[Colour, ...] = ((150, 150, 150), (230, 140, 0), (190, 100, 155), (130, 100, 60), (70, 160, 190))
GOOD: Colour = (0, 150, 100)
BAD: Colour = (205, 45, 45)
VIEW = (-1.4 - 3j, 6.4 + 3j)  # m
MARK = 0.5  # m, the radius of the ring round somebody who is watched


def picture(truth: Any, belief: Any, rig: DarumasanRig) -> Image:
    """`truth` and `belief` are rows of their records."""
    canvas = Canvas(VIEW, 0.2)
    (position, facing) = truth["robot"]["pose"].item()
    canvas.grid(GRID)
    canvas.line(arc(HOME), GOOD)
    for body, colour in zip(truth["people"][OBSERVER : truth["count"]], PEOPLE, strict=False):
        canvas.fill(_outline(torso_at(body, rig.lidar.height)), colour)
        canvas.line(body["position"] + body["facing"] * np.array([0, body["radius"]]), INK)
        for arm, side in enumerate((1j, -1j)):
            hand = arm_at(body, arm, rig.lidar.height)
            canvas.line([body["position"] + side * body["facing"] * body["radius"], hand[0]], colour, 3)
            canvas.fill(_outline(hand), colour)
    if belief["phase"] == JUDGING or (belief["phase"] in (CATCHING, OVER) and not belief["whole_game"]):
        bench = belief["bench"]
        for watch, called in zip(bench["watches"], bench["called"], strict=True):
            if watch["alive"]:
                ring = position + facing * (rig.lidar.position + watch["position"]) + arc(MARK)
                canvas.line(ring, BAD if called else GOOD, 3 if called else 1)
    canvas.fill(position + arc(rig.base.radius), ROBOT)
    canvas.line(position + facing * np.array([0, rig.arm.x + truth["extension"]]), INK, 3)
    return canvas.image


def _outline(ellipse: Ellipse) -> Any:
    centre, axis, along, across = ellipse
    return centre + axis * (along * arc(1).real + 1j * across * arc(1).imag)


def status_bar(time: float, status: str, report: Any) -> Image:
    if not report["terminated"]:
        return text_bar(f"{time:.1f} s   {status}", SIZE, PAPER, (110, 114, 122))
    faults = [name for name in ("collision", "false_out", "missed") if name in report.dtype.names and report[name] > 0]
    verdict = "success" if report["success"] else ", ".join(faults).replace("_", " ") or "failure"
    return text_bar(f"{time:.1f} s   {verdict}", SIZE, PAPER, GOOD if report["success"] else BAD)
