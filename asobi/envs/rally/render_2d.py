"""The rally's diagram: the last return on the player's half, how the player feels, and some lines of text."""

import cv2
import numpy as np

from asobi.core.records import Rows
from asobi.envs.rally.layouts import Observation
from asobi.envs.rally.scenario import LEVELS
from asobi.envs.rally.state import RETURN_DEPTH, Ball, Person, Response, Truth
from asobi.envs.rendering.canvas import Canvas, arc, text_bar
from asobi.envs.rendering.style import BAR_HEIGHT, DARK_GREY, IMAGE_SIZE, OFF_WHITE, Colour
from asobi.envs.task import Image
from asobi.physics.table_tennis.ball import TABLE_HALF_LENGTH, TABLE_HALF_WIDTH

TABLE_COLOUR: Colour = (40, 90, 160)
BALL_COLOUR: Colour = (245, 135, 25)
GOOD_COLOUR: Colour = (40, 160, 90)
BAD_COLOUR: Colour = (200, 60, 50)
AXIS_COLOUR: Colour = (190, 194, 200)

TEXT_LINES = 6
PANEL_WIDTH = IMAGE_SIZE // 2  # pixels, of each of the two panels
PANEL_HEIGHT = IMAGE_SIZE - TEXT_LINES * BAR_HEIGHT  # pixels


def render(row: int, people: Rows[Person], truths: Rows[Truth], observations: Rows[Observation]) -> Image:
    """Draw one environment of the batch."""
    ball = truths["ball"][row]
    response = truths["player"][row]
    panels = np.hstack([_draw_table(ball, response, people["side"][row]), _draw_emotion(response)])
    bars = [text_bar(line, IMAGE_SIZE, DARK_GREY, OFF_WHITE) for line in _text_lines(row, people, truths, observations)]
    return np.vstack([panels, *bars])


def _draw_table(ball: Ball, response: Response, forehand_side: float) -> Image:
    """Draw the player's half from above. `ball` is one NumPy row of `Ball`, and `response` is one of `Response`."""
    corners = np.array([-1, 1, 1, -1]) * TABLE_HALF_WIDTH + np.array([0, 0, 1j, 1j]) * TABLE_HALF_LENGTH
    canvas = Canvas([*corners, 2j], 0.12, PANEL_WIDTH, PANEL_HEIGHT)
    canvas.fill(corners, TABLE_COLOUR)
    canvas.line([0j, 1j * TABLE_HALF_LENGTH], OFF_WHITE)

    player_position = 0.6 * ball["x"] + 1.75j
    racket_side = forehand_side if response["forehand"] else -forehand_side
    racket_position = player_position + 0.3 * racket_side - 0.15j
    canvas.fill(player_position + arc(0.16), DARK_GREY)
    canvas.fill(racket_position + arc(0.075), GOOD_COLOUR if response["returned"] else BAD_COLOUR)

    if ball["landed"]:
        landing = ball["x"] + 1j * RETURN_DEPTH
        canvas.line([landing - 0.13j * ball["speed"], landing], BALL_COLOUR, 2)  # its length shows the speed
        canvas.fill(landing + arc(0.04), BALL_COLOUR)
    return canvas.image


def _draw_emotion(response: Response) -> Image:
    """Plot the player's true pleasure and arousal. The dot is green if they would play again."""
    canvas = Canvas([-1 - 1j, 1 + 1j], 0.1, PANEL_WIDTH, PANEL_HEIGHT)
    canvas.line(arc(1), AXIS_COLOUR)
    canvas.line([-1 + 0j, 1 + 0j], AXIS_COLOUR)
    canvas.line([-1j, 1j], AXIS_COLOUR)
    emotion = complex(response["pleasure"], response["arousal"])
    canvas.fill(emotion + arc(0.06), GOOD_COLOUR if response["again"] else BAD_COLOUR)
    label_pixels = {
        "arousal": (PANEL_WIDTH // 2 + 6, PANEL_HEIGHT // 2 - 95),
        "pleasure": (PANEL_WIDTH - 75, PANEL_HEIGHT // 2 + 16),
    }
    for label, pixel in label_pixels.items():
        cv2.putText(canvas.image, label, pixel, cv2.FONT_HERSHEY_SIMPLEX, 0.45, DARK_GREY, 1, cv2.LINE_AA)
    return canvas.image


def _text_lines(row: int, people: Rows[Person], truths: Rows[Truth], observations: Rows[Observation]) -> list[str]:
    rally_length = observations["signals"]["rally"][row]
    speed = observations["last"]["speed"][row]
    skill = observations["skill"][row]
    response = truths["player"][row]
    level = list(LEVELS)[people["level"][row]]
    goal = "win" if people["aim"][row] > 0.5 else "keep going"
    return [
        f"{truths['time'][row]:.0f} s, rally of {rally_length:.0f}, return at {speed:.1f} m/s",
        f"{level}, who plays to {goal}",
        f"forehand limit {people['forehand'][row]:.1f} m/s, taken for {skill['forehand']:.1f}",
        f"backhand limit {people['backhand'][row]:.1f} m/s, taken for {skill['backhand']:.1f}",
        f"motivation {response['motivation']:z.2f}",
        "would play again" if response["again"] else "would not play again",
    ]
