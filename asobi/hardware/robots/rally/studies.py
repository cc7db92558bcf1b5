"""The paper's two ways of collecting data: the limit-speed drill, and a questionnaire between rallies."""

from math import copysign, inf
from pathlib import Path
from typing import Any

import numpy as np

from asobi.core.files import AppendOnlyFile
from asobi.envs.rally.perception import MAX_SWING_DURATION
from asobi.envs.rally.returner import ReturnResult
from asobi.hardware.safety.operators import AutoOperator, Operator
from asobi.perception.faces.emotion import EMOTION_PER_ANSWER, EMOTIONS, MAX_ANSWER, SIGNALS
from asobi.perception.skill.swing_files import SwingLog
from asobi.physics.table_tennis.ball import TABLE_HALF_LENGTH

ONLY_ONE_EPISODE = "a drill or a questionnaire is one player's, so it has one episode"
DRILL = (
    "The drill: aim every ball at the middle of the robot's half. "
    "Take those on your racket's side with the forehand, and the others with the backhand."
)
SPEED_STEP, ASIDE = 0.5, 0.35  # m/s, the paper's; and m from the middle, which leaves no doubt of the stroke
TARGET, MISSED_SWING = -0.5j * TABLE_HALF_LENGTH, 1.0  # m; and s, for a swing whose ball never came back
_SCALE = f"from -{MAX_ANSWER} (much less) to {MAX_ANSWER} (much more)"
QUESTIONS = {
    feeling: f"Against the rally before, how {word} was that one, {_SCALE}?"
    for feeling, word in zip(EMOTIONS, ("pleasant", "absorbing"), strict=True)
}


class Drill:
    """If no ball is played it leaves no file, which would refuse the next try."""

    def __init__(self, path: Path) -> None:
        self.log = SwingLog(path)
        self._sent: tuple[ReturnResult, float] | None = None
        self._empty = True

    def adapt(self, command: Any) -> None:
        command["speed"], command["x"] = (
            SPEED_STEP * round(command["speed"] / SPEED_STEP),
            copysign(ASIDE, command["x"]),
        )

    def note(self, stroke: ReturnResult, speed: float, side: float) -> None:
        """A ball that was to go back at `speed`. It shows how the player did with the one before."""
        if self._sent and (start := self._sent[0].outgoing_time) is not None:
            came = (
                stroke.incoming_time
                if stroke.incoming_time is not None and stroke.incoming_time - start < MAX_SWING_DURATION
                else None
            )
            error = inf if came is None or stroke.bounce is None else abs(stroke.bounce - TARGET)
            self.log.swing(start, came or start + MISSED_SWING, self._sent[0].x * side > 0, self._sent[1], error)
        self._sent = (stroke, speed) if stroke.landed else None
        self._empty = False

    def close(self) -> None:
        self.log.close()
        if self._empty:
            self.log.path.unlink(missing_ok=True)


class Questionnaire:
    """A row is a rally's length, the means of its other signals, and the answers. The first has nothing to go by.

    With no row it leaves no file.
    """

    def __init__(self, path: Path, operator: Operator) -> None:
        self._file = AppendOnlyFile(path)
        self._operator = operator
        self._file.write(",".join([*SIGNALS, *EMOTIONS]) + "\n")
        self._signals: list[tuple[float, ...]] = []
        self._first = True

    def note(self, signals: Any) -> None:
        """After each exchange. It asks if that one broke the rally, when the robot is at rest."""
        self._signals.append(signals.item())
        if signals["rally"]:
            return
        answers = [0.0 if self._first else self._ask(question) for question in QUESTIONS.values()]
        row = [len(self._signals) - 1, *np.mean(self._signals, axis=0)[1:], *answers]
        self._file.write(",".join(f"{value:.4g}" for value in row) + "\n")
        self._signals = []
        self._first = False

    def close(self) -> None:
        self._file.close()
        if self._first:
            self._file.path.unlink(missing_ok=True)

    def _ask(self, question: str) -> float:
        while abs(answer := self._operator.measure(question)) > MAX_ANSWER:
            self._operator.announce(f"That is not from -{MAX_ANSWER} to {MAX_ANSWER}.")
        return answer


class Respondent(AutoOperator):
    """A simulated player, who answers by how they felt on average in each rally."""

    def __init__(self) -> None:
        self._rally: list[tuple[float, float]] = []
        self._before = self._answers = np.zeros(len(EMOTIONS))

    def feel(self, response: Any) -> None:
        self._rally.append((response["pleasure"], response["arousal"]))
        if not response["returned"]:
            now = np.mean(self._rally, axis=0)
            self._rally = []
            self._before, self._answers = (
                now,
                np.clip(np.round((now - self._before) / EMOTION_PER_ANSWER), -MAX_ANSWER, MAX_ANSWER),
            )

    def measure(self, request: str) -> float:
        return float(self._answers[list(QUESTIONS.values()).index(request)]) + 0.0
