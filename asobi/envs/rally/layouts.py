"""The rally's observations and actions."""

from typing import Annotated

from asobi.core.layout import Quantity
from asobi.core.records import Record, Single
from asobi.envs.rally.state import FASTEST, SLOWEST, SWINGS, WIDEST

LONG_RALLY, HARDEST, PULSE_RANGE, MOST_BLINKS, FEELING = 50, 20, 40, 3, 3  # at which the signals are clipped


class Signals(Record):
    """The paper's six, in its order. One that is lost keeps its last value."""

    rally: Annotated[Single, Quantity("", 0, LONG_RALLY, "the player's returns in a row; 0 after a break")]
    ball_speed: Annotated[Single, Quantity("m/s", 0, HARDEST, "of the player's ball")]
    smile: Annotated[Single, Quantity("", 0, 1, "")]
    seriousness: Annotated[Single, Quantity("", 0, 1, "")]
    pulse_change: Annotated[Single, Quantity("1/min", -PULSE_RANGE, PULSE_RANGE, "from its mean of the last minute")]
    blinks: Annotated[Single, Quantity("1/s", 0, MOST_BLINKS, "")]


class Emotion(Record):
    pleasure: Annotated[Single, Quantity("", -FEELING, FEELING, "the 2 x 6 map of the signals; only changes count")]
    arousal: Annotated[Single, Quantity("", -FEELING, FEELING, "")]


class Seen(Record):
    face: Annotated[Single, Quantity("", 0, 1, "1 if it was in the last exchange")]
    pulse: Annotated[Single, Quantity("", 0, 1, "1 if it was usable")]
    skeleton: Annotated[Single, Quantity("", 0, 1, "")]


class Skill(Record):
    forehand: Annotated[Single, Quantity("m/s", SLOWEST, FASTEST + 1, "the limit speed; before any swing, a guess")]
    backhand: Annotated[Single, Quantity("m/s", SLOWEST, FASTEST + 1, "")]
    forehands: Annotated[Single, Quantity("", 0, SWINGS, "how many swings that is from")]
    backhands: Annotated[Single, Quantity("", 0, SWINGS, "")]
    side: Annotated[Single, Quantity("", -1, 1, "the sign of x on the forehand's side; -1 until it is known")]


class Last(Record):
    speed: Annotated[Single, Quantity("m/s", SLOWEST, FASTEST, "of the last return, as commanded")]
    x: Annotated[Single, Quantity("m", -WIDEST, WIDEST, "")]
    speed_change: Annotated[Single, Quantity("m/s", SLOWEST - FASTEST, FASTEST - SLOWEST, "from the one before")]
    x_change: Annotated[Single, Quantity("m", -2 * WIDEST, 2 * WIDEST, "")]


class Average(Record):
    speed: Annotated[Single, Quantity("m/s", SLOWEST, FASTEST, "a running mean")]
    x: Annotated[Single, Quantity("m", -WIDEST, WIDEST, "")]
    breaks: Annotated[Single, Quantity("", 0, 1, "of the rally, for each exchange")]
    smile: Annotated[Single, Quantity("", 0, 1, "")]
    seriousness: Annotated[Single, Quantity("", 0, 1, "")]


class Observation(Record):
    signals: Signals
    emotion: Emotion
    seen: Seen
    skill: Skill
    last: Last
    lately: Average
    overall: Average
    time: Annotated[Single, Quantity("", 0, 1, "the share of `duration` that has gone")]


class Action(Record):
    speed: Annotated[Single, Quantity("", -1, 1, "from 2 to 6 m/s along the table's top, as the return lands")]
    course: Annotated[Single, Quantity("", -1, 1, "from x = -0.45 to 0.45 m")]
