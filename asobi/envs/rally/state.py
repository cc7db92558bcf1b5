"""The constants and records that the rally's task, its worlds and its player models share.

The task gives a world a `Person` at each reset, and a `Return` at each step. The world gives back `Sensed` and `Truth`.
A player model reads `Person` and `Ball`, and fills `Response`. Users' own models rely on the fields of those three.

The speed of the robot's return always means its horizontal speed as it lands.
"""

from asobi.core.random_streams import Stream
from asobi.core.records import Record
from asobi.envs.task import Outcome

# The returns that an action can ask for.
MIN_SPEED = 2.0  # m/s
MAX_SPEED = 6.0  # m/s
MAX_X = 0.45  # m to either side of the centre line
RETURN_DEPTH = 0.85  # m beyond the net, for every return
RETURN_TOPSPIN = 40.0  # rad/s, for every return

TYPICAL_EXCHANGE_TIME = 1.6  # s
STROKE_DELAY = 0.35  # s from the landing of the robot's return until the player's stroke; assumed
SERVE_PAUSE = 4.0  # s more until the player serves, after the rally has broken; assumed
SWINGS_AVERAGED = 10  # the paper averages the limit speed over this many forehands, and as many backhands

# The purposes of an episode's random streams.
PERSON_STREAM, RESPONSE_STREAM, SENSOR_STREAM = range(3)


class Person(Record):
    """The scenario of an episode, which is the person who plays.

    The fields from `rhythm` to `heart` are personality traits. Each is a standard normal sample, times `randomize`.
    """

    level: int  # from 0 for a beginner to 3 for a super-advanced player
    forehand: float  # m/s, the limit speed: the speed at which they return 85 % of balls
    backhand: float  # m/s
    side: float  # 1 if the forehand is towards +x, as a left-hander's is, and otherwise -1
    aim: float  # from 0, if they play to keep the rally going, to 1, if they play to win
    rhythm: float  # how much they dislike change
    restless: float  # how soon they are bored
    stamina: float  # how slowly they tire
    keen: float  # how readily they would play again
    expressive: float  # how much their face shows their feelings
    cheerful: float  # how much they smile at rest
    heart: float  # how high their pulse is at rest
    stream: Stream  # the stream from which all of this was sampled


class Return(Record):
    """The command: the return that the robot should play."""

    speed: float  # m/s
    x: float  # m


class Ball(Return):
    """The robot's return as it really came to the player, with the random numbers that a player model may use."""

    landed: bool  # on the player's half. If it did not, the robot has broken the rally.
    seconds: float  # the time that the exchange takes, if the player returns the ball
    chance: float  # a uniform sample from 0 to 1, which decides whether they do
    fancy: float  # a second uniform sample, for anything else that is random in the player
    whim: float  # a standard normal sample, for the same


class Response(Record):
    """What a player did in an exchange, how they feel after it, and what they show."""

    returned: bool
    forehand: bool  # the stroke that they tried was a forehand
    ball_speed: float  # m/s, the speed of their return
    pleasure: float  # from -1 to 1
    arousal: float  # from -1 to 1
    motivation: float  # 0 at the start, and about -1 to 1 after five minutes
    again: bool  # they would play again, if play ended now
    smile: float  # from 0 to 1
    seriousness: float  # from 0 to 1
    blinks: float  # blinks a second
    pulse: float  # beats a minute


class Truth(Record):
    """What really happened in an exchange. The reward and the metrics are computed from it."""

    time: float  # s since play began
    ball: Ball
    player: Response


class Sensed(Record):
    """What the robot has measured by the end of an exchange.

    The measurements of the player lag by one exchange, because they were made while the ball was still on its way.
    """

    time: float  # s since play began
    returned: bool  # the rally goes on
    ball_speed: float  # m/s, or 0 if there was no ball to measure
    face: bool  # the face was seen
    smile: float
    seriousness: float
    blinks: float  # blinks a second
    pulse: float  # beats a minute, or 0 if it could not be measured
    skeleton: bool  # the skeleton was seen
    swing: bool  # a whole swing was seen
    forehand: bool  # that swing was a forehand
    limit: float  # m/s, the limit speed as estimated from that swing alone
    side: float  # the estimate of `Person.side`, or 0 if there is none


class Report(Outcome):
    """The metrics and the reward terms. docs/rally.md defines them."""

    success: bool
    motivation: float
    pleasure: float
    arousal: float
    rally_length: float
    cost: float  # always 0, since nobody is within the racket's reach
    reward_motivation: float
    reward_pleasure: float


class WeightsRecord(Record):
    """The option `reward_weights`, for kernels."""

    motivation: float
    pleasure: float


class Settings(Record):
    """The options as kernels read them. The fields are filled by name from `RallyOptions`."""

    duration: float
    noise: float
    latency: float
    randomize: float
    reward_weights: WeightsRecord
