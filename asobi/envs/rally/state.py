"""What the rally's task, its worlds and its players exchange.

What the parts of the rally agree on. A speed is that of the robot's return along the table's top, as it lands.
"""

from asobi.core.random_streams import Stream
from asobi.core.records import Record
from asobi.envs.task import Outcome


class Person(Record):
    """The scenario. A trait is a standard normal draw, times `randomize`."""

    level: int  # from 0 for a beginner to 3
    forehand: float  # m/s, the limit speed
    backhand: float
    side: float  # 1 if the forehand is towards +x, as a left-hander's is, or else -1
    aim: float  # from 0, to keep the rally going, to 1, to win
    rhythm: float  # the trait of disliking change
    restless: float  # of being soon bored
    stamina: float
    keen: float  # of wanting to play again
    expressive: float
    cheerful: float  # of smiling at rest
    heart: float  # of a high pulse at rest
    stream: Stream  # that drew all this


class Return(Record):
    """The robot's: as a command, and as it came to the player."""

    speed: float  # m/s
    x: float  # m


class Ball(Return):
    landed: bool  # on the player's half. If not, the robot has broken the rally.
    seconds: float  # that the exchange takes, if the player returns it
    chance: float  # a uniform draw from 0 to 1, for whether they do
    fancy: float  # another, and ...
    whim: float  # ... a standard normal one, for whatever else is random in them


class Response(Record):
    """A player after an exchange."""

    returned: bool
    forehand: bool  # the stroke that they tried
    ball_speed: float  # m/s, of their return
    pleasure: float  # from -1 to 1
    arousal: float
    motivation: float  # 0 at the start, and about -1 to 1 after five minutes
    again: bool  # they would play again, if it ended here
    smile: float  # from 0 to 1
    seriousness: float
    blinks: float  # a second
    pulse: float  # beats a minute


class Truth(Record):
    time: float  # s since play began
    ball: Ball
    player: Response


class Sensed(Record):
    """After an exchange. What is of the player lags by one: it was measured while the ball was still on its way."""

    time: float
    returned: bool  # the rally goes on
    ball_speed: float  # m/s, or 0 if there was no ball to measure
    face: bool
    smile: float
    seriousness: float
    blinks: float  # a second
    pulse: float  # beats a minute, or 0 if it is unusable
    skeleton: bool
    swing: bool  # one was seen whole
    forehand: bool
    limit: float  # m/s, from that swing alone
    side: float  # as a `Person`'s, or 0 while it is unknown


class Report(Outcome):
    success: bool
    motivation: float
    pleasure: float
    arousal: float
    rally_length: float
    reward_motivation: float
    reward_pleasure: float


class Weights(Record):
    motivation: float
    pleasure: float


class Settings(Record):
    duration: float
    noise: float
    latency: float
    randomize: float
    reward_weights: Weights


SLOWEST, FASTEST, WIDEST = 2.0, 6.0, 0.45  # m/s, and m either side of the middle
DEPTH, TOPSPIN = 0.85, 40.0  # m from the net and rad/s, of every return
PERIOD = 1.6  # s, of a usual exchange
TURN, PAUSE = 0.35, 4.0  # s from the return's landing until the player's stroke, or until their serve; assumed
SWINGS = 10  # of each kind, over which the paper averages the limit speed

PERSON_STREAM, LUCK_STREAM, SENSOR_STREAM = range(3)
