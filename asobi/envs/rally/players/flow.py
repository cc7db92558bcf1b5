"""The default player model. These players like a challenge that they can meet. Sameness bores them, and change
breaks their rhythm. docs/rally-players.md gives the equations.

Every number is assumed. `RHYTHM_PENALTY` and `BOREDOM_PENALTY` are fitted, so that beginners answer the paper's
questionnaire as its participants did.
"""

from math import exp, log, sqrt

from asobi.core.kernel import DispatchCache, kernel
from asobi.core.records import Indices, Record, Rows, clear, rows_or_all
from asobi.envs.rally.players import FOREHAND_OVERLAP
from asobi.envs.rally.state import SERVE_PAUSE, Ball, Person, Response
from asobi.physics.geometry import clamp

LOG_ODDS_AT_LIMIT = log(0.85 / 0.15)  # of a good return at the limit speed, by the paper's definition of that speed
LOG_ODDS_SPEED_SCALE = 0.35  # m/s more speed, which lowers the log odds by 1
RHYTHM_PENALTY = 1.5  # the pleasure that is lost for each unit of a break in rhythm
BOREDOM_PENALTY = 0.1  # the pleasure that is lost to full boredom
SESSION_SECONDS = 300.0

# The fraction of the way to its input that each exponential moving average goes in an exchange.
EMOTION_RATE = 0.2
HABITUATION_RATE = 0.15
BOREDOM_RATE = 0.05
EFFORT_RATE = 0.08


class PlayerState(Record):
    """What one player remembers, and does not show directly."""

    seconds_played: float
    rally_length: int  # their returns in a row
    last_speed: float  # m/s, of the last ball; 0 before the first
    last_x: float  # m
    usual_speed: float  # m/s, a moving average: the ball that they have become used to
    usual_x: float  # m
    boredom: float
    fatigue: float  # from 0 to 1
    effort: float  # a moving average of the strain


@kernel
def _length(a: float, b: float) -> float:
    return sqrt(a * a + b * b)


@kernel
def _compare_with_earlier_balls(ball: Ball, state: PlayerState) -> tuple[float, float]:
    """Return how much a ball breaks the player's rhythm, and its novelty. Then remember the ball.

    The first is its difference from the last ball, and the second is its difference from the usual one.
    """
    if state.last_speed == 0:
        state.last_speed = ball.speed
        state.last_x = ball.x
        state.usual_speed = ball.speed
        state.usual_x = ball.x
    rhythm_break = min(_length(ball.speed - state.last_speed, (ball.x - state.last_x) / 0.9), 1.5)
    novelty = min(_length((ball.speed - state.usual_speed) / 0.6, (ball.x - state.usual_x) / 0.35), 1.0)
    state.last_speed = ball.speed
    state.last_x = ball.x
    state.usual_speed += HABITUATION_RATE * (ball.speed - state.usual_speed)
    state.usual_x += HABITUATION_RATE * (ball.x - state.usual_x)
    return rhythm_break, novelty


@kernel
def _play_ball(person: Person, ball: Ball, state: PlayerState, response: Response) -> tuple[float, float]:
    """Try to return a ball that has landed. Return the pleasure and the arousal towards which it moves the player."""
    rhythm_break, novelty = _compare_with_earlier_balls(ball, state)

    # The chance of a return and the strain are both logistic functions of the speed above the player's limit.
    response.forehand = ball.x * person.side > -FOREHAND_OVERLAP
    rested_limit = person.forehand if response.forehand else person.backhand
    limit = rested_limit * (1 - 0.1 * state.fatigue)
    difficulty = exp(min((ball.speed - limit) / LOG_ODDS_SPEED_SCALE + 0.6 * (rhythm_break - 1), 20.0))
    strain = difficulty / (difficulty + exp(-1.0))
    return_chance = 1 / (1 + difficulty * exp(-LOG_ODDS_AT_LIMIT))
    response.returned = ball.chance < return_chance
    state.rally_length = state.rally_length + 1 if response.returned else 0

    monotony = (1 - novelty) * (1 - 0.5 * strain) * (1 + 0.25 * person.restless)
    state.boredom += BOREDOM_RATE * (monotony - state.boredom)
    tiring = ball.seconds / SESSION_SECONDS * strain * max(1 - 0.3 * person.stamina, 0.0)
    state.fatigue = min(state.fatigue + tiring, 1.0)
    state.effort += EFFORT_RATE * (strain - state.effort)

    # A player who wants to keep the rally going enjoys its length, and one who wants to win enjoys a hard ball.
    if response.returned:
        joy_of_rally = 0.2 + 0.6 * min(state.rally_length / 8, 1.0)
        joy_of_challenge = 0.3 + 0.7 * strain
        joy = (1 - person.aim) * joy_of_rally + person.aim * joy_of_challenge
    else:
        joy = 0.5 * person.aim - 1
    annoyance = RHYTHM_PENALTY * max(1 + 0.3 * person.rhythm, 0.0) * max(rhythm_break - 0.1, 0.0)
    pleasure = joy - (annoyance + BOREDOM_PENALTY * state.boredom)
    arousal = 0.8 * strain * sqrt(return_chance) + 0.6 * novelty - 0.8 * state.boredom - 0.2 * state.fatigue - 0.1
    return pleasure, arousal


@kernel
def _update_motivation(person: Person, ball: Ball, state: PlayerState, response: Response) -> None:
    """Add this exchange to the motivation, which is the integral over time of a mix of pleasure and arousal."""
    seconds = ball.seconds if response.returned else ball.seconds + SERVE_PAUSE
    state.seconds_played += seconds
    arousal_weight = 0.4 + 0.3 * person.aim
    engagement = (1 - arousal_weight) * response.pleasure + arousal_weight * response.arousal
    response.motivation += seconds / SESSION_SECONDS * engagement
    response.again = response.motivation * SESSION_SECONDS / state.seconds_played > 0.1 - 0.1 * person.keen


@kernel
def _fill_visible_signs(person: Person, ball: Ball, state: PlayerState, response: Response) -> None:
    """Fill the fields of the response that the robot's sensors can measure."""
    expressiveness = max(1 + 0.3 * person.expressive, 0.0)
    response.ball_speed = 3.7 + 0.25 * person.level + 0.4 * person.aim + 0.5 * response.arousal + 0.4 * ball.whim
    response.smile = clamp(0.3 + 0.08 * person.cheerful + 0.4 * expressiveness * response.pleasure, 0.0, 1.0)
    response.seriousness = clamp(0.45 - 0.05 * person.cheerful + 0.4 * expressiveness * response.arousal, 0.0, 1.0)
    response.blinks = 0.3 - 0.2 * response.arousal
    response.pulse = 88 + 8 * person.heart + 20 * state.effort + 10 * state.fatigue - 8 * response.pleasure


@kernel
def _play_exchange(
    rows: Indices, people: Rows[Person], balls: Rows[Ball], states: Rows[PlayerState], responses: Rows[Response]
) -> None:
    for row in rows:
        person = people[row]
        ball = balls[row]
        state = states[row]
        response = responses[row]
        if ball.landed:
            target_pleasure, target_arousal = _play_ball(person, ball, state, response)
        else:  # the robot missed, which pleases only a player who wants to win
            target_pleasure = person.aim - 0.5
            target_arousal = response.arousal
            response.returned = False
            state.rally_length = 0
        response.pleasure += EMOTION_RATE * (clamp(target_pleasure, -1.0, 1.0) - response.pleasure)
        response.arousal += EMOTION_RATE * (clamp(target_arousal, -1.0, 1.0) - response.arousal)
        _update_motivation(person, ball, state, response)
        _fill_visible_signs(person, ball, state, response)


class FlowPlayers:
    """The player model `flow`. `asobi.envs.rally.players.Players` describes the methods."""

    def __init__(self, size: int) -> None:
        self._states = PlayerState.zeros(size)
        self._dispatch = DispatchCache()

    def reset(self, rows: Indices) -> None:
        clear(rows, self._states)

    def play(
        self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response], rows: Indices | None = None
    ) -> None:
        """Unlike other models, this can play some `rows` alone, so that threads can share a batch."""
        rows = rows_or_all(rows, len(people))
        self._dispatch.call(_play_exchange, rows, people, balls, self._states, responses)
