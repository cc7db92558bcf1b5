"""The layouts of the rally's observations and actions."""

from typing import Annotated

from asobi.core.layout import Quantity
from asobi.core.records import Record, Single
from asobi.envs.rally.state import MAX_SPEED, MAX_X, MIN_SPEED, SWINGS_AVERAGED

# Observations are clipped at these bounds.
MAX_RALLY_LENGTH = 50  # returns
MAX_BALL_SPEED = 20  # m/s
MAX_PULSE_CHANGE = 40  # beats a minute
MAX_BLINK_RATE = 3  # blinks a second
MAX_EMOTION = 3
MAX_LIMIT_SPEED = MAX_SPEED + 1  # m/s

_SPEED_RANGE = MAX_SPEED - MIN_SPEED  # m/s


class Signals(Record):
    """The paper's six signals, in its order. A signal that could not be measured keeps its last value."""

    rally: Annotated[Single, Quantity("", 0, MAX_RALLY_LENGTH, "the player's returns in a row; 0 after a break")]
    ball_speed: Annotated[Single, Quantity("m/s", 0, MAX_BALL_SPEED, "the speed of the player's ball")]
    smile: Annotated[Single, Quantity("", 0, 1, "")]
    seriousness: Annotated[Single, Quantity("", 0, 1, "")]
    pulse_change: Annotated[
        Single, Quantity("1/min", -MAX_PULSE_CHANGE, MAX_PULSE_CHANGE, "the pulse, minus its mean over the last minute")
    ]
    blinks: Annotated[Single, Quantity("1/s", 0, MAX_BLINK_RATE, "")]


class Emotion(Record):
    """The paper's estimate of how the player feels."""

    pleasure: Annotated[
        Single, Quantity("", -MAX_EMOTION, MAX_EMOTION, "a 2 x 6 matrix times the signals; only changes have meaning")
    ]
    arousal: Annotated[Single, Quantity("", -MAX_EMOTION, MAX_EMOTION, "")]


class Seen(Record):
    """What could be measured in the last exchange."""

    face: Annotated[Single, Quantity("", 0, 1, "1 if the face was seen in the last exchange")]
    pulse: Annotated[Single, Quantity("", 0, 1, "1 if the pulse could be measured")]
    skeleton: Annotated[Single, Quantity("", 0, 1, "1 if the skeleton was seen")]


class SkillEstimate(Record):
    """The player's estimated limit speeds. At a limit speed they return 85 % of the robot's balls."""

    forehand: Annotated[
        Single, Quantity("m/s", MIN_SPEED, MAX_LIMIT_SPEED, "the limit speed; a guess before any swing")
    ]
    backhand: Annotated[Single, Quantity("m/s", MIN_SPEED, MAX_LIMIT_SPEED, "")]
    forehands: Annotated[Single, Quantity("", 0, SWINGS_AVERAGED, "the number of swings in that estimate")]
    backhands: Annotated[Single, Quantity("", 0, SWINGS_AVERAGED, "")]
    side: Annotated[Single, Quantity("", -1, 1, "the sign of x on the forehand's side; -1 until it is known")]


class LastReturn(Record):
    """The robot's last command."""

    speed: Annotated[Single, Quantity("m/s", MIN_SPEED, MAX_SPEED, "the last return, as commanded")]
    x: Annotated[Single, Quantity("m", -MAX_X, MAX_X, "")]
    speed_change: Annotated[Single, Quantity("m/s", -_SPEED_RANGE, _SPEED_RANGE, "from the return before it")]
    x_change: Annotated[Single, Quantity("m", -2 * MAX_X, 2 * MAX_X, "")]


class MovingAverage(Record):
    """Exponential moving averages over the exchanges. They give a memory to a policy that has none."""

    speed: Annotated[Single, Quantity("m/s", MIN_SPEED, MAX_SPEED, "a moving average")]
    x: Annotated[Single, Quantity("m", -MAX_X, MAX_X, "")]
    breaks: Annotated[Single, Quantity("", 0, 1, "the fraction of exchanges that broke the rally")]
    smile: Annotated[Single, Quantity("", 0, 1, "")]
    seriousness: Annotated[Single, Quantity("", 0, 1, "")]


class Observation(Record):
    """What a policy sees. `observations.fill_observations` fills it."""

    signals: Signals
    emotion: Emotion
    seen: Seen
    skill: SkillEstimate
    last: LastReturn
    lately: MovingAverage
    overall: MovingAverage
    time: Annotated[Single, Quantity("", 0, 1, "the fraction of `duration` that has passed")]


class Action(Record):
    """The robot's next return. `rules.apply_actions` turns it into a command."""

    speed: Annotated[Single, Quantity("", -1, 1, "from 2 to 6 m/s, horizontal, as the return lands")]
    course: Annotated[Single, Quantity("", -1, 1, "where it lands, from x = -0.45 to 0.45 m")]
