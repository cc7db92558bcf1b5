"""The fast world's model of the perception of the player: their face, their swings and their ball."""

from math import exp

from asobi.core.kernel import kernel
from asobi.core.random_streams import Key, Stream, chance, normal_pair, open_stream, uniform
from asobi.core.records import Indices, Record, Rows
from asobi.envs.rally.state import PAUSE, SENSOR_STREAM, Ball, Person, Response, Sensed, Settings, Truth

# Fitted to `bullet`. An error is a standard deviation.
SMILE_BIAS, SMILE_SPREAD, SMILE_ERROR = 0.13, 0.08, 0.08  # over all players, between them, and in each exchange
STYLE_ERROR, SWING_ERROR, BALL_ERROR = 0.3, 0.22, 0.5  # m/s: in all of a player's swings, in each, and in a ball
FIRST_PULSE = 5.0  # s

# Assumed, and worse than in `bullet`, whose drawn player never turns away.
SERIOUSNESS_ERROR = 0.08
PULSE_ERROR = 2.0
NO_FACE, NO_PULSE, NO_SKELETON, CONFUSION = 0.05, 0.25, 0.03, 0.02  # shares of exchanges


class Eye(Record):
    stream: Stream
    style: complex  # m/s, by which this player's forehand and backhand are always misjudged
    smile: float  # and by which their smile is
    before: Response  # two exchanges ago


@kernel
def open_eyes(rows: Indices, keys: Rows[Key], responses: Rows[Response], eyes: Rows[Eye], truths: Rows[Truth]) -> None:
    for row in rows:
        open_stream(eyes[row].stream, keys[row], SENSOR_STREAM)
        shared = normal_pair(eyes[row].stream)
        own = normal_pair(eyes[row].stream)
        eyes[row].smile = SMILE_BIAS + SMILE_SPREAD * shared.imag
        eyes[row].style = STYLE_ERROR * (0.8 * shared.real * (1 + 1j) + 0.6 * own)
        eyes[row].before = truths[row].player = responses[row]


@kernel
def _count(stream: Stream, mean: float) -> int:
    """Poisson's, for a small mean."""
    left = uniform(stream, 0.0, 1.0)
    count = 0
    term = exp(-mean)
    while left > term and count < 10:
        left = left - term
        count = count + 1
        term *= mean / count
    return count


@kernel
def _read_face(sensed: Sensed, shown: Response, eye: Eye, seconds: float, settings: Settings) -> None:
    stream = eye.stream
    noise = settings.noise
    stale = min(settings.latency / seconds, 1.0)
    before = eye.before
    looks = noise * normal_pair(stream)
    beats = noise * normal_pair(stream)
    sensed.face = not chance(stream, noise * NO_FACE)
    sensed.smile = shown.smile + stale * (before.smile - shown.smile) + noise * eye.smile + SMILE_ERROR * looks.real
    sensed.seriousness = shown.seriousness + stale * (before.seriousness - shown.seriousness)
    sensed.seriousness += SERIOUSNESS_ERROR * looks.imag
    sensed.blinks = _count(stream, shown.blinks * seconds) / seconds
    usable = not chance(stream, noise * NO_PULSE) and sensed.face and sensed.time > FIRST_PULSE
    sensed.pulse = usable * (shown.pulse + PULSE_ERROR * beats.real)
    sensed.ball_speed = shown.ball_speed + BALL_ERROR * beats.imag


@kernel
def _read_swing(sensed: Sensed, shown: Response, eye: Eye, person: Person, noise: float) -> None:
    sensed.skeleton = not chance(eye.stream, noise * NO_SKELETON)
    sensed.swing = sensed.skeleton and shown.returned
    sensed.forehand = shown.forehand ^ chance(eye.stream, noise * CONFUSION)
    limit, style = (person.forehand, eye.style.real) if shown.forehand else (person.backhand, eye.style.imag)
    sensed.limit = limit + noise * (style + SWING_ERROR * normal_pair(eye.stream).real)
    sensed.side = person.side * sensed.swing


@kernel
def sense(
    people: Rows[Person],
    balls: Rows[Ball],
    responses: Rows[Response],
    settings: Rows[Settings],
    eyes: Rows[Eye],
    truths: Rows[Truth],
    senses: Rows[Sensed],
) -> None:
    for row in range(len(senses)):
        sensed = senses[row]
        truth = truths[row]
        eye = eyes[row]
        seconds = balls[row].seconds + PAUSE * (not responses[row].returned)
        sensed.time = truth.time = truth.time + seconds
        _read_face(sensed, truth.player, eye, seconds, settings[0])
        _read_swing(sensed, truth.player, eye, people[row], settings[0].noise)
        eye.before = truth.player
        truth.ball = balls[row]
        truth.player = responses[row]
        sensed.returned = responses[row].returned
