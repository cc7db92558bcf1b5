"""The paper's two ways of collecting data: the limit-speed drill, and a questionnaire between rallies."""

from math import copysign, inf
from pathlib import Path

import numpy as np

from asobi.core.files import AppendOnlyFile
from asobi.envs.rally.layouts import Signals
from asobi.envs.rally.perception import MAX_SWING_DURATION
from asobi.envs.rally.returner import ReturnResult
from asobi.envs.rally.state import Response, Return
from asobi.hardware.safety.operators import AutoOperator, Operator
from asobi.perception.faces.emotion import EMOTION_PER_ANSWER, EMOTIONS, MAX_ANSWER, SIGNALS
from asobi.perception.skill.swing_files import SwingLog
from asobi.physics.table_tennis.ball import TABLE_HALF_LENGTH

ONLY_ONE_EPISODE = "a drill or a questionnaire is one player's, so it has one episode"

DRILL_INSTRUCTIONS = (
    "The drill: aim every ball at the middle of the robot's half. "
    "Take those on your racket's side with the forehand, and the others with the backhand."
)
DRILL_SPEED_STEP = 0.5  # m/s, as in the paper
DRILL_X = 0.35  # m from the centre line, which leaves no doubt whether a ball is for the forehand or the backhand
PLAYER_TARGET = -0.5j * TABLE_HALF_LENGTH  # m, the middle of the robot's half
MISSED_SWING_DURATION = 1.0  # s, for a swing whose ball never came back

_SCALE = f"from -{MAX_ANSWER} (much less) to {MAX_ANSWER} (much more)"
QUESTIONS = {
    emotion: f"Against the rally before, how {adjective} was that one, {_SCALE}?"
    for emotion, adjective in zip(EMOTIONS, ("pleasant", "absorbing"), strict=True)
}


class Drill:
    """Logs a player's swings at balls of known speeds.

    If no ball is played, the file is removed, since it would make the next try refuse its name.
    """

    def __init__(self, path: Path) -> None:
        self.log = SwingLog(path)
        self._last_return: ReturnResult | None = None  # the robot's, if it landed
        self._last_speed = 0.0  # m/s, as commanded for that return
        self._empty = True

    def adapt(self, command: Return) -> None:
        """Change `command` to the nearest of the drill's speeds, and to the drill's spot on the same side."""
        command["speed"] = DRILL_SPEED_STEP * round(command["speed"] / DRILL_SPEED_STEP)
        command["x"] = copysign(DRILL_X, command["x"])

    def add_exchange(self, result: ReturnResult, speed: float, side: float) -> None:
        """Log the player's swing at the robot's last return. The incoming ball in `result` shows how that went.

        Args:
            result: What the robot saw of this exchange.
            speed: The commanded speed of this exchange's return, in m/s.
            side: 1 if the player's forehand is towards +x, and -1 if it is towards -x.
        """
        last_return = self._last_return
        if last_return and last_return.outgoing_time is not None:
            start = last_return.outgoing_time
            end = None
            landing_error = inf
            if result.incoming_time is not None and result.incoming_time - start < MAX_SWING_DURATION:
                end = result.incoming_time
                if result.bounce is not None:
                    landing_error = abs(result.bounce - PLAYER_TARGET)
            forehand = last_return.x * side > 0
            self.log.swing(start, end or start + MISSED_SWING_DURATION, forehand, self._last_speed, landing_error)
        self._last_return = result if result.landed else None
        self._last_speed = speed
        self._empty = False

    def close(self) -> None:
        self.log.close()
        if self._empty:
            self.log.path.unlink(missing_ok=True)


class Questionnaire:
    """Asks the player after each rally how it compared with the one before, and logs the answers.

    A row has the rally's length, the means of its other signals, and the answers. The first rally has nothing to be
    compared with, so its answers are 0. If there is no row, the file is removed.
    """

    def __init__(self, path: Path, operator: Operator) -> None:
        self._file = AppendOnlyFile(path)
        self._operator = operator
        self._file.write(",".join([*SIGNALS, *EMOTIONS]) + "\n")
        self._signals: list[tuple[float, ...]] = []
        self._is_first_rally = True

    def add_exchange(self, signals: Signals) -> None:
        """Keep an exchange's signals. If it broke the rally, the robot is at rest, and the questions are asked."""
        self._signals.append(signals.item())
        if signals["rally"]:
            return
        answers = [0.0 if self._is_first_rally else self._ask(question) for question in QUESTIONS.values()]
        rally_length = len(self._signals) - 1
        _, *other_means = np.mean(self._signals, axis=0)
        row = [rally_length, *other_means, *answers]
        self._file.write(",".join(f"{value:.4g}" for value in row) + "\n")
        self._signals = []
        self._is_first_rally = False

    def close(self) -> None:
        self._file.close()
        if self._is_first_rally:
            self._file.path.unlink(missing_ok=True)

    def _ask(self, question: str) -> float:
        answer = self._operator.measure(question)
        while abs(answer) > MAX_ANSWER:
            self._operator.announce(f"That is not from -{MAX_ANSWER} to {MAX_ANSWER}.")
            answer = self._operator.measure(question)
        return answer


class SimulatedRespondent(AutoOperator):
    """Answers the questionnaire for a simulated player, by how they felt on average in each rally."""

    def __init__(self) -> None:
        self._emotions: list[tuple[float, float]] = []  # after each exchange of this rally
        self._last_mean = np.zeros(len(EMOTIONS))
        self._answers = np.zeros(len(EMOTIONS))

    def add_response(self, response: Response) -> None:
        """Keep how the player felt after an exchange. If it broke the rally, work out their answers."""
        self._emotions.append((response["pleasure"], response["arousal"]))
        if not response["returned"]:
            mean = np.mean(self._emotions, axis=0)
            self._emotions = []
            self._answers = np.clip(np.round((mean - self._last_mean) / EMOTION_PER_ANSWER), -MAX_ANSWER, MAX_ANSWER)
            self._last_mean = mean

    def measure(self, request: str) -> float:
        index = list(QUESTIONS.values()).index(request)
        return float(self._answers[index]) + 0.0  # the sum turns -0.0 into 0.0
