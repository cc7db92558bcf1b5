"""A diagram of the rally: the last return on the player's half, and how the player feels."""

from typing import Any

import cv2
import numpy as np

from asobi.envs.rally.scenario import LEVELS
from asobi.envs.rally.state import DEPTH
from asobi.envs.rendering.canvas import BAR, INK, PAPER, SIZE, Canvas, Colour, arc, text_bar
from asobi.envs.task import Image
from asobi.physics.table_tennis.ball import HALF_LENGTH, HALF_WIDTH

TABLE: Colour = (40, 90, 160)
BALL: Colour = (245, 135, 25)
GOOD: Colour = (40, 160, 90)
BAD: Colour = (200, 60, 50)
FAINT: Colour = (190, 194, 200)
WIDTH, HEIGHT = SIZE // 2, SIZE - 6 * BAR  # pixels of each half


def _table(person: Any, truth: Any) -> Image:
    corners = np.array([-1, 1, 1, -1]) * HALF_WIDTH + np.array([0, 0, 1j, 1j]) * HALF_LENGTH
    canvas = Canvas([*corners, 2j], 0.12, WIDTH, HEIGHT)
    ball = truth["ball"]
    canvas.fill(corners, TABLE)
    canvas.line([0j, 1j * HALF_LENGTH], PAPER)
    stance = 0.6 * ball["x"] + 1.75j
    side = person["side"] * (1 if truth["player"]["forehand"] else -1)
    canvas.fill(stance + arc(0.16), INK)
    canvas.fill(stance + 0.3 * side - 0.15j + arc(0.075), GOOD if truth["player"]["returned"] else BAD)
    if ball["landed"]:
        spot = ball["x"] + 1j * DEPTH
        canvas.line([spot - 0.13j * ball["speed"], spot], BALL, 2)
        canvas.fill(spot + arc(0.04), BALL)
    return canvas.image


def _feelings(player: Any) -> Image:
    canvas = Canvas([-1 - 1j, 1 + 1j], 0.1, WIDTH, HEIGHT)
    for line in (arc(1), [-1 + 0j, 1 + 0j], [-1j, 1j]):
        canvas.line(line, FAINT)
    canvas.fill(complex(player["pleasure"], player["arousal"]) + arc(0.06), GOOD if player["again"] else BAD)
    for text, place in (("arousal", (WIDTH // 2 + 6, HEIGHT // 2 - 95)), ("pleasure", (WIDTH - 75, HEIGHT // 2 + 16))):
        cv2.putText(canvas.image, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.45, INK, 1, cv2.LINE_AA)
    return canvas.image


def picture(person: Any, truth: Any, seen: Any) -> Image:
    skill = seen["skill"]
    player = truth["player"]
    lines = [
        f"{truth['time']:.0f} s, rally of {seen['signals']['rally']:.0f}, return at {seen['last']['speed']:.1f} m/s",
        f"{list(LEVELS)[person['level']]}, who plays to {'win' if person['aim'] > 0.5 else 'keep going'}",
        f"forehand limit {person['forehand']:.1f} m/s, taken for {skill['forehand']:.1f}",
        f"backhand limit {person['backhand']:.1f} m/s, taken for {skill['backhand']:.1f}",
        f"motivation {player['motivation']:z.2f}",
        "would play again" if player["again"] else "would not play again",
    ]
    halves = np.hstack([_table(person, truth), _feelings(player)])
    return np.vstack([halves, *(text_bar(line, SIZE, INK, PAPER) for line in lines)])
