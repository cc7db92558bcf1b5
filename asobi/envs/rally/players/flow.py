"""The default player, who likes a challenge that they can meet, and is bored by sameness and put off by change.

Every figure is assumed. `DISLIKE` and `DULLNESS` are fitted, so that beginners answer as the paper's did.
"""

from math import exp, log, sqrt

from asobi.core.kernel import Repeater, kernel
from asobi.core.records import Indices, Record, Rows, clear
from asobi.envs.rally.players import BACKHAND_FROM
from asobi.envs.rally.state import PAUSE, Ball, Person, Response
from asobi.physics.geometry import clamp

AT_THE_LIMIT = log(0.85 / 0.15)  # the odds of a good return, by the paper's definition
SOFTNESS = 0.35  # m/s, over which those odds fall by a factor of e
DISLIKE, DULLNESS = 1.5, 0.1  # pleasure lost to a full break of rhythm, and to full boredom
FEELING, HABIT, TEDIUM, BREATH = 0.2, 0.15, 0.05, 0.08  # the shares of the way that each goes in an exchange
SESSION = 300.0  # s


class Mind(Record):
    seconds: float
    rally: int  # returns in a row
    speed: float  # m/s and m, of the last ball
    x: float
    usual_speed: float  # and of those that they have got used to
    usual_x: float
    boredom: float
    fatigue: float
    effort: float


@kernel
def _size(across: float, along: float) -> float:
    return sqrt(across * across + along * along)


@kernel
def _meet(person: Person, ball: Ball, mind: Mind, now: Response) -> tuple[float, float]:
    """Play a ball. Returns the pleasure and the arousal that it draws them towards."""
    if not mind.speed:
        mind.speed, mind.x, mind.usual_speed, mind.usual_x = ball.speed, ball.x, ball.speed, ball.x
    jolt = min(_size(ball.speed - mind.speed, (ball.x - mind.x) / 0.9), 1.5)
    novelty = min(_size((ball.speed - mind.usual_speed) / 0.6, (ball.x - mind.usual_x) / 0.35), 1.0)
    now.forehand = ball.x * person.side > -BACKHAND_FROM
    limit = (person.forehand if now.forehand else person.backhand) * (1 - 0.1 * mind.fatigue)
    hardness = exp(min((ball.speed - limit) / SOFTNESS + 0.6 * (jolt - 1), 20.0))
    strain = hardness / (hardness + exp(-1.0))
    hope = 1 / (1 + hardness * exp(-AT_THE_LIMIT))
    now.returned = ball.chance < hope
    mind.rally = (mind.rally + 1) * now.returned
    mind.boredom += TEDIUM * ((1 - novelty) * (1 - 0.5 * strain) * (1 + 0.25 * person.restless) - mind.boredom)
    mind.fatigue = min(mind.fatigue + ball.seconds / SESSION * strain * max(1 - 0.3 * person.stamina, 0.0), 1.0)
    mind.effort += BREATH * (strain - mind.effort)
    mind.speed = ball.speed
    mind.x = ball.x
    mind.usual_speed += HABIT * (ball.speed - mind.usual_speed)
    mind.usual_x += HABIT * (ball.x - mind.usual_x)
    kept = 0.2 + 0.6 * min(mind.rally / 8, 1.0)
    won = 0.3 + 0.7 * strain
    pleasure = (1 - person.aim) * kept + person.aim * won if now.returned else 0.5 * person.aim - 1
    pleasure -= DISLIKE * max(1 + 0.3 * person.rhythm, 0.0) * max(jolt - 0.1, 0.0) + DULLNESS * mind.boredom
    return pleasure, 0.8 * strain * sqrt(hope) + 0.6 * novelty - 0.8 * mind.boredom - 0.2 * mind.fatigue - 0.1


@kernel
def _show(person: Person, ball: Ball, mind: Mind, now: Response) -> None:
    openness = max(1 + 0.3 * person.expressive, 0.0)
    now.ball_speed = 3.7 + 0.25 * person.level + 0.4 * person.aim + 0.5 * now.arousal + 0.4 * ball.whim
    now.smile = clamp(0.3 + 0.08 * person.cheerful + 0.4 * openness * now.pleasure, 0.0, 1.0)
    now.seriousness = clamp(0.45 - 0.05 * person.cheerful + 0.4 * openness * now.arousal, 0.0, 1.0)
    now.blinks = 0.3 - 0.2 * now.arousal
    now.pulse = 88 + 8 * person.heart + 20 * mind.effort + 10 * mind.fatigue - 8 * now.pleasure


@kernel
def _play(people: Rows[Person], balls: Rows[Ball], minds: Rows[Mind], responses: Rows[Response]) -> None:
    for row in range(len(people)):
        person = people[row]
        ball = balls[row]
        mind = minds[row]
        now = responses[row]
        if ball.landed:
            pleasure, arousal = _meet(person, ball, mind, now)
        else:
            pleasure = person.aim - 0.5
            arousal = now.arousal
            now.returned = False
            mind.rally = 0
        now.pleasure += FEELING * (clamp(pleasure, -1.0, 1.0) - now.pleasure)
        now.arousal += FEELING * (clamp(arousal, -1.0, 1.0) - now.arousal)
        seconds = ball.seconds + PAUSE * (not now.returned)
        thrill = 0.4 + 0.3 * person.aim
        mind.seconds += seconds
        now.motivation += seconds / SESSION * ((1 - thrill) * now.pleasure + thrill * now.arousal)
        now.again = now.motivation * SESSION / mind.seconds > 0.1 - 0.1 * person.keen
        _show(person, ball, mind, now)


class FlowPlayers:
    def __init__(self, size: int) -> None:
        self._minds = Mind.zeros(size)
        self._repeater = Repeater()

    def reset(self, rows: Indices) -> None:
        clear(rows, self._minds)

    def play(self, people: Rows[Person], balls: Rows[Ball], responses: Rows[Response]) -> None:
        self._repeater.call(_play, people, balls, self._minds, responses)
