"""From the face's frames and the skeletons to `Sensed`, for the `bullet` and `robot` worlds."""

from typing import Any

from asobi.envs.rally.returner import Stroke
from asobi.perception.faces.pulse import USABLE
from asobi.perception.faces.vitals import Vitals
from asobi.perception.skill import Skill

# All assumed.
LONGEST_SWING = 2.0  # s between the two crossings, beyond which the ball is of a new rally
IN_VIEW = 0.5  # the share of an exchange's frames that must have a face


class Onboard:
    """One player's. Times are from the start of play."""

    def __init__(self, task: Any) -> None:
        options = task.options
        self.vitals = Vitals(task.rig.face.rate, options.faces)
        self._skill = Skill(options.skill, options.hand)
        self._time = 0.0
        self._skeleton = False
        self._went: float | None = None

    def see_skeleton(self, stream: int, stamp: float, positions: Any, confidences: Any) -> None:
        self._skeleton |= bool(confidences.any())
        self._skill.see(stream, stamp, positions, confidences)

    def report(self, sensed: Any, stroke: Stroke, time: float) -> None:
        """Fill one row as the robot's return lands, when the racket can spare the time."""
        signs = self.vitals.take()
        swing = None
        if self._went is not None and stroke.came is not None and stroke.came - self._went < LONGEST_SWING:
            swing = self._skill.swing(self._went, stroke.came)
        sensed["ball_speed"] = stroke.ball_speed
        sensed["face"] = signs.face >= IN_VIEW
        sensed["smile"] = signs.smile
        sensed["seriousness"] = signs.seriousness
        sensed["blinks"] = signs.blinks / (signs.face * (time - self._time)) if signs.blinks else 0.0
        sensed["pulse"] = signs.bpm * (signs.confidence >= USABLE)
        sensed["skeleton"] = self._skeleton
        sensed["swing"] = swing is not None
        sensed["side"] = self.side * bool(swing)
        if swing:
            sensed["forehand"] = swing.forehand
            sensed["limit"] = swing.limit
        self._time = time
        self._skeleton = False
        self._went = stroke.went if stroke.landed else None

    @property
    def side(self) -> float:
        return -1.0 if self._skill.right_handed else 1.0
