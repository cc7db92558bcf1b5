"""The rally's robot world: ping-pong's, ball after ball, with the senses that read the player.

The options that the rally's robot adds to any robot's.
"""

from contextlib import ExitStack, closing
from copy import deepcopy
from functools import partial
from math import inf
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.random_streams import Key
from asobi.core.records import Indices, Rows, clear
from asobi.envs.rally.fast import FastWorld
from asobi.envs.rally.perception import Perception
from asobi.envs.rally.player_sensors import store_return
from asobi.envs.rally.returner import Returner, ReturnResult
from asobi.envs.rally.state import SERVE_PAUSE, STROKE_DELAY, Person, Return, Sensed, Truth
from asobi.envs.rally.task import RallyTask
from asobi.envs.task import Image, World
from asobi.hardware.robots.rally.player_sensors import Senses, connectors
from asobi.hardware.robots.rally.studies import DRILL, ONLY_ONE_EPISODE, Drill, Questionnaire, Respondent
from asobi.hardware.world import RobotOptions


class RallyRobotOptions(RobotOptions):
    drill: Path | None = None
    """A new CSV file for one player's swings in the limit-speed drill, for `asobi fit skill`."""
    questionnaire: Path | None = None
    """A new CSV file for one player's answers after each rally, for `asobi fit emotion`."""

    @model_validator(mode="after")
    def _can_be_logged(self) -> Self:
        paths = [path for path in (self.drill, self.questionnaire, self.record) if path]
        for path in paths:
            if path.exists() or paths.count(path) > 1:
                raise ValueError(f"{path} exists; remove it, or choose another name")
        if self.dry_run and (self.drill or self.questionnaire):
            raise ValueError("a dry run returns no balls, so it can be no drill and have no questionnaire")
        return self


# Both assumed.
WAIT = 1.2  # s from a return's landing, after which no ball will come back
NEAR_HOME = 0.2  # m, within which the racket waits for the next ball where it is
UNMEASURED = {"success", "motivation", "pleasure", "arousal", "reward_motivation", "reward_pleasure"}


def _warm_up(task: RallyTask) -> None:
    """Compile, and check the user's files, before any device is connected. It uses up the `task`."""
    rows = np.arange(task.size)
    keys = Key.zeros(task.size)
    world = FastWorld(task)
    world.reset(rows, keys, task.reset(rows, keys))
    world.step(task.command(np.zeros((task.size, len(task.action_layout)), np.float32)))
    task.observe(rows, world.sensed)
    task.score(world.truth)
    Perception(task)


class RobotWorld(World):
    """A step ends when the next ball is coming, or the rally has broken. Only emulated feelings are known."""

    keywords = tuple(RallyRobotOptions.model_fields)
    best_batch = 1

    def __init__(self, task: RallyTask, **keywords: Any) -> None:
        self._task = task
        self._options = (options := RallyRobotOptions.check(keywords))
        if task.size != 1:
            raise AsobiError(f"there is one robot, so num_envs must be 1, not {task.size}")
        _warm_up(deepcopy(task))
        self.truth = Truth.zeros(1)
        self.sensed = Sensed.zeros(1)
        self._respondent = Respondent()
        self.unmeasured = () if options.emulate else UNMEASURED
        self._finished = True
        self._played = False
        own = {name: getattr(options, name) for name in RobotOptions.model_fields} | {"tell": None}
        with ExitStack() as exits:
            self._returner = Returner(task, "robot", own | {"latency": task.options.latency})
            self.court = court = exits.enter_context(closing(self._returner.batch.world))
            self.robot = court.robot
            self.conditions = court.conditions
            self._clock = court.robot.clock
            self.robot.supervisor.notify = options.tell
            self._say = options.tell or self.robot.operator.announce
            self.emulation: Any = exits.enter_context(closing(self._emulate())) if options.emulate else None
            devices = connectors(self.emulation.rig if self.emulation else task.rig, self._clock, self.emulation)
            self._drill = options.drill and exits.enter_context(closing(Drill(options.drill)))
            asked = self._respondent if options.emulate and not options.operator else self.robot.operator
            self._asking = options.questionnaire and exits.enter_context(
                closing(Questionnaire(options.questionnaire, asked))
            )
            self.senses = exits.enter_context(closing(Senses(task, devices, self._clock, self._say)))
            self._exits = exits.pop_all()

    def _emulate(self) -> Any:
        with needs_extra("ros"):
            from asobi.hardware.robots.rally.emulation import Emulation
        return Emulation(self._task, self._clock)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Person]) -> None:
        self.finish()
        if self._played and (self._drill or self._asking):
            raise AsobiError(ONLY_ONE_EPISODE)
        if self._drill:
            self._say(DRILL)
        self.robot.get_ready(ask=True)  # the next player has yet to come to the table
        self.robot.supervisor.rest()
        clear(rows, self.truth, self.sensed)
        self._began = self._clock.now()
        self._coming = False
        self._finished = False
        self._exchanges = 0
        self._serve_at = self._began
        self._late = 0
        if self.emulation:
            self.emulation.meet(keys)
        self.senses.reset(self._began)
        if self._drill:
            self.senses.keep_skeleton = self._drill.log.see

    def step(self, commands: Rows[Return]) -> None:
        if self._finished:
            return
        if self._asking and self._exchanges:
            self._asking.note(self._task.observations.records["signals"][0])
        if self._drill:
            self._drill.adapt(commands[0])
        (speed, x) = commands.item(0)
        start = self._now()
        self._played = True
        stroke = self._return(speed, x) if self._coming or self._wait_for_serve() else ReturnResult()
        self.senses.fill_sensed(self.sensed[0], stroke)
        if self._drill:
            self._drill.note(stroke, speed, self.senses.onboard.side)
        landing = self._clock.now()
        answers = self._respond(stroke, landing - max(start + self._began, self._serve_at)) if self.emulation else True
        self._serve_at = landing + STROKE_DELAY + SERVE_PAUSE * (not answers)
        self._exchanges = self._exchanges + 1
        self._coming = stroke.landed and self._wait_for_ball(landing + WAIT)
        self.sensed["returned"], self.sensed["time"], self.truth["time"] = self._coming, self._now(), self._now()
        if not self.emulation:
            self.truth["player"]["returned"] = self._coming
        if self._options.tell and not self._coming:
            rally = self._task.observations.records["signals"]["rally"][0]
            self._options.tell(f"{self._now():4.0f} s  a rally of {rally:.0f}, ending at {speed:.1f} m/s")

    def _now(self) -> float:
        return float(self._clock.now() - self._began)

    def _return(self, speed: float, x: float) -> ReturnResult:
        crossed = partial(self.emulation.performer.swing, speed, x) if self.emulation else lambda time: None
        stroke = self._returner.play(speed, x, self._now, crossed)
        self._late += self.robot.racket_drive.late
        return stroke

    def _respond(self, stroke: ReturnResult, seconds: float) -> bool:
        """Whether the simulated player returns it."""
        opponent = self.emulation.opponent
        store_return(opponent.balls, 0, stroke, seconds)
        opponent.play()
        self.truth["ball"] = opponent.balls
        self.truth["player"] = opponent.responses
        self._respondent.feel(opponent.responses[0])
        return bool(opponent.responses["returned"][0])

    def _wait_for_serve(self) -> bool:
        if self.emulation:  # with the ball's cameras blank, which is quicker
            self._clock.sleep(max(self._serve_at - self._clock.now(), 0))
        return self._wait_for_ball(inf if self.emulation else self._began + self._task.options.duration, 0.0)

    def _wait_for_ball(self, until: float, slack: float = NEAR_HOME) -> bool:
        if self.emulation:
            self._returner.choose_ball(
                self.emulation.performer.random, self.emulation.opponent.responses["ball_speed"][0]
            )
        self.court.serve_at = self._serve_at
        self.court.give_up_at = until
        self.court.slack = slack
        self._returner.batch.reset(self._returner.batch.all_rows)
        if not self.court.outcome_estimate.coming:
            self.court.finish()
        return bool(self.court.outcome_estimate.coming)

    def finish(self) -> None:
        self._finished = True
        self.court.finish()

    def remarks(self) -> list[str]:
        """What the operator should know of the episode, beside its result."""
        lost = self.senses.without.items()
        remarks = [f"no {name} in {count} of {self._exchanges} exchanges ({why})" for name, (count, why) in lost]
        return list(filter(None, [*remarks, f"{self._late} commands came late" * bool(self._late), self.robot.no_hint]))

    def draw(self, row: int) -> Image:
        return self._task.draw(row, self.truth)

    def close(self) -> None:
        self._exits.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an environment that holds a robot's devices cannot be copied")
