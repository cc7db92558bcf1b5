"""Turning frames of the player's face, and their skeletons, into `Sensed`. The `bullet` and `robot` worlds use this."""

import numpy as np
from numpy.typing import NDArray

from asobi.envs.rally.returner import ReturnResult
from asobi.envs.rally.state import Sensed
from asobi.envs.rally.task import RallyTask
from asobi.perception.faces.pulse import MIN_PULSE_CONFIDENCE
from asobi.perception.faces.vitals import VitalsEstimator
from asobi.perception.skill import Skill

# Both of these values are assumed.
MAX_SWING_DURATION = 2.0  # s. A ball that comes back over the net later than this belongs to a new rally.
MIN_FACE_FRACTION = 0.5  # of an exchange's frames that must show a face, for the face to count as seen


class Perception:
    """The perception of one player. All times are in seconds from the start of play.

    Frames of the face go to `vitals.see`, and skeletons to `see_skeleton`.
    """

    def __init__(self, task: RallyTask) -> None:
        options = task.options
        self.vitals = VitalsEstimator(task.rig.face.rate, options.faces)
        self._skill = Skill(options.skill, options.hand)
        self._last_fill_time = 0.0
        self._saw_skeleton = False  # since then
        self._swing_start: float | None = None  # when the robot's last return crossed the net, if it landed

    @property
    def side(self) -> float:
        """The estimate of `Person.side`: -1 for a right-hander, and 1 for a left-hander."""
        return -1.0 if self._skill.right_handed else 1.0

    def see_skeleton(
        self, stream: int, stamp: float, positions: NDArray[np.float64], confidences: NDArray[np.float64]
    ) -> None:
        """Process one skeleton from tracker number `stream`. See `asobi.perception.skill.Skill.see`."""
        if confidences.any():
            self._saw_skeleton = True
        self._skill.see(stream, stamp, positions, confidences)

    def fill_sensed(self, sensed: Sensed, result: ReturnResult, time: float) -> None:
        """Fill `sensed`, one NumPy row of `Sensed`, apart from its `time` and `returned`.

        Call this as the robot's return lands, when the racket's control loop can spare the time.

        Args:
            sensed: The row to fill.
            result: What the robot saw of the ball that it has just played.
            time: The time now.
        """
        signs = self.vitals.take()
        face_seconds = signs.face * (time - self._last_fill_time)
        sensed["ball_speed"] = result.ball_speed
        sensed["face"] = signs.face >= MIN_FACE_FRACTION
        sensed["smile"] = signs.smile
        sensed["seriousness"] = signs.seriousness
        sensed["blinks"] = signs.blinks / face_seconds if signs.blinks else 0.0
        sensed["pulse"] = signs.bpm if signs.confidence >= MIN_PULSE_CONFIDENCE else 0.0

        # The player's swing lies between the robot's last return crossing the net, and this ball coming back over it.
        start = self._swing_start
        end = result.incoming_time
        swing = None
        if start is not None and end is not None and end - start < MAX_SWING_DURATION:
            swing = self._skill.swing(start, end)
        sensed["skeleton"] = self._saw_skeleton
        sensed["swing"] = swing is not None
        if swing is None:
            sensed["side"] = 0.0
        else:
            sensed["side"] = self.side
            sensed["forehand"] = swing.forehand
            sensed["limit"] = swing.limit

        self._last_fill_time = time
        self._saw_skeleton = False
        self._swing_start = result.outgoing_time if result.landed else None
