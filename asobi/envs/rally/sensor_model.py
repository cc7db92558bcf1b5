"""The fast world's model of the robot's perception of the player: their face, their swings and their ball."""

from math import exp

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, bernoulli, normal_pair, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.rally.state import SENSOR_STREAM, SERVE_PAUSE, Ball, Person, Response, Sensed, Settings, Truth

# These values are fitted to the `bullet` world. A bias is the same in all of one player's exchanges.
SMILE_BIAS_MEAN = 0.13  # over all players
SMILE_BIAS_STD = 0.08  # between players
SMILE_STD = 0.08  # in each exchange
LIMIT_BIAS_STD = 0.3  # m/s between players, which comes from their style
LIMIT_STD = 0.22  # m/s in each swing
BALL_SPEED_STD = 0.5  # m/s
FIRST_PULSE_TIME = 5.0  # s of play before a pulse can be measured

# A player's forehand and backhand share part of their bias. The squares of these weights add up to 1.
SHARED_BIAS_WEIGHT = 0.8
SEPARATE_BIAS_WEIGHT = 0.6

# These values are assumed. They are worse than in `bullet`, whose rendered player never turns away.
SERIOUSNESS_STD = 0.08
PULSE_STD = 2.0  # beats a minute
FACE_DROPOUT = 0.05  # the fraction of exchanges in which the face is not seen
PULSE_DROPOUT = 0.25
SKELETON_DROPOUT = 0.03
WRONG_STROKE_CHANCE = 0.02  # of taking a forehand for a backhand, or a backhand for a forehand

MAX_POISSON_COUNT = 10


class SensorState(Record):
    """The state of one environment's sensors."""

    stream: Stream
    forehand_bias: float  # m/s, in the estimate of this player's limit speed
    backhand_bias: float  # m/s
    smile_bias: float
    earlier_response: Response  # the player two exchanges ago, which frames that are late still show in part


@kernel
def reset_sensors(
    rows: Indices, keys: Rows[Key], responses: Rows[Response], sensors: Rows[SensorState], truths: Rows[Truth]
) -> None:
    """Sample each new player's biases, and start the sensors and the truth from that player's initial response."""
    for row in rows:
        sensor = sensors[row]
        open_stream(sensor.stream, keys[row], SENSOR_STREAM)
        shared = normal_pair(sensor.stream)
        separate = normal_pair(sensor.stream)
        shared_bias = SHARED_BIAS_WEIGHT * shared.real
        sensor.forehand_bias = LIMIT_BIAS_STD * (shared_bias + SEPARATE_BIAS_WEIGHT * separate.real)
        sensor.backhand_bias = LIMIT_BIAS_STD * (shared_bias + SEPARATE_BIAS_WEIGHT * separate.imag)
        sensor.smile_bias = SMILE_BIAS_MEAN + SMILE_BIAS_STD * shared.imag
        sensor.earlier_response = responses[row]
        truths[row].player = responses[row]


@kernel
def _sample_poisson(stream: Stream, mean: float) -> int:
    """Sample a Poisson count by inversion, capped at `MAX_POISSON_COUNT`. The `mean` should be small."""
    remaining = uniform(stream, 0.0, 1.0)
    count = 0
    probability = exp(-mean)
    while remaining > probability and count < MAX_POISSON_COUNT:
        remaining -= probability
        count += 1
        probability *= mean / count
    return count


@kernel
def _sense_face_and_ball(
    sensed: Sensed, player: Response, sensor: SensorState, seconds: float, settings: Settings
) -> None:
    """Measure the player's face, their pulse and the speed of their ball, over an exchange that takes `seconds`."""
    stream = sensor.stream
    noise = settings.noise
    expression_noise = noise * normal_pair(stream)
    pulse_and_ball_noise = noise * normal_pair(stream)

    # With latency, a fraction of the frames shows the expression of the exchange before.
    late_fraction = min(settings.latency / seconds, 1.0)
    earlier = sensor.earlier_response
    smile = player.smile + late_fraction * (earlier.smile - player.smile)
    seriousness = player.seriousness + late_fraction * (earlier.seriousness - player.seriousness)

    sensed.face = not bernoulli(stream, noise * FACE_DROPOUT)
    sensed.smile = smile + noise * sensor.smile_bias + SMILE_STD * expression_noise.real
    sensed.seriousness = seriousness + SERIOUSNESS_STD * expression_noise.imag
    sensed.blinks = _sample_poisson(stream, player.blinks * seconds) / seconds
    pulse_lost = bernoulli(stream, noise * PULSE_DROPOUT)
    if sensed.face and not pulse_lost and sensed.time > FIRST_PULSE_TIME:
        sensed.pulse = player.pulse + PULSE_STD * pulse_and_ball_noise.real
    else:
        sensed.pulse = 0.0
    sensed.ball_speed = player.ball_speed + BALL_SPEED_STD * pulse_and_ball_noise.imag


@kernel
def _sense_swing(sensed: Sensed, player: Response, sensor: SensorState, person: Person, noise: float) -> None:
    """Classify the player's swing, and estimate their limit speed from it."""
    sensed.skeleton = not bernoulli(sensor.stream, noise * SKELETON_DROPOUT)
    sensed.swing = sensed.skeleton and player.returned
    wrong_stroke = bernoulli(sensor.stream, noise * WRONG_STROKE_CHANCE)
    sensed.forehand = player.forehand != wrong_stroke
    limit_speed = person.forehand if player.forehand else person.backhand
    bias = sensor.forehand_bias if player.forehand else sensor.backhand_bias
    sensed.limit = limit_speed + noise * (bias + LIMIT_STD * normal_pair(sensor.stream).real)
    sensed.side = person.side if sensed.swing else 0.0


@kernel
def sense(
    rows: Indices,
    people: Rows[Person],
    balls: Rows[Ball],
    responses: Rows[Response],
    settings: Rows[Settings],
    sensors: Rows[SensorState],
    truths: Rows[Truth],
    all_sensed: Rows[Sensed],
) -> None:
    """Fill `all_sensed` for the exchange that has just been played, and then store that exchange in `truths`.

    The player is measured as they were before this exchange. Only whether they returned the ball is known at once.
    """
    for row in rows:
        sensed = all_sensed[row]
        truth = truths[row]
        sensor = sensors[row]
        seconds = balls[row].seconds
        if not responses[row].returned:
            seconds += SERVE_PAUSE
        truth.time += seconds

        sensed.time = truth.time
        sensed.returned = responses[row].returned
        _sense_face_and_ball(sensed, truth.player, sensor, seconds, settings[0])
        _sense_swing(sensed, truth.player, sensor, people[row], settings[0].noise)

        sensor.earlier_response = truth.player
        truth.ball = balls[row]
        truth.player = responses[row]
