"""Tag's robot world: the real devices, or their emulators, paced by the clock."""

import atexit
from collections import Counter
from contextlib import ExitStack, closing
from copy import deepcopy
from math import inf
from typing import TYPE_CHECKING, Any

from asobi.core.errors import AsobiError, needs_extra
from asobi.core.records import Indices, Rows
from asobi.core.streams import Key
from asobi.envs.tag.camera import Camera
from asobi.envs.tag.onboard import Onboard, Raw
from asobi.envs.tag.records import Scenario, Truth, blank_senses
from asobi.envs.tag.task import TagTask
from asobi.envs.task import Image, World
from asobi.hardware.clock import WallClock
from asobi.hardware.operators import Keyboard, Nobody
from asobi.hardware.options import RobotOptions
from asobi.hardware.tag.emulation import Emulation
from asobi.hardware.tag.robot import TagRobot, check_ports
from asobi.hardware.tag.verdict import describe, judge
from asobi.hardware.tag.warm_up import warm_up
from asobi.physics.wheeled import Twist

if TYPE_CHECKING:
    from asobi.hardware.tag.recording import TagRecorder

EPISODE_LIMIT = 60.0  # s without a touch after which an episode with real people runs out
TELL_EVERY = 1.0  # s
REQUEST = "Put the robot on its mark, facing along x, and stand clear."


class RobotWorld(World):
    """The truth is the scene's when the devices are emulated, and otherwise the robot's own `verdict`."""

    keywords = tuple(RobotOptions.model_fields)
    best_batch = 1

    def __init__(self, task: TagTask, **keywords: Any) -> None:
        self._task, options = task, RobotOptions.check(keywords)
        _check(task, options)
        self.conditions = {name: True for name in ("emulate", "dry_run") if getattr(options, name)}
        self._tell, self._camera = options.tell, Camera(task)
        self.sensed, self.verdict = blank_senses(1, task.beams), Truth.zeros(1)
        self.truth = Truth.zeros(1) if options.emulate else self.verdict
        self.emulation: Emulation | None = None
        self._recorder: TagRecorder | None = None
        self._unrecorded: Raw | None = None
        rig, clock = task.rig, options.clock or WallClock()
        if options.record:
            with needs_extra("record"):
                from asobi.hardware.tag import recording
        warm_up(deepcopy(task))
        with ExitStack() as exits:
            if options.emulate:
                self.emulation = exits.enter_context(
                    closing(Emulation(rig, task.half_field, realtime=options.realtime))
                )
                rig, clock = self.emulation.rig, self.emulation.clock
            operator = options.operator or (Nobody() if options.emulate or options.dry_run else Keyboard(clock))
            exits.callback(operator.close)
            exits.callback(self._end_recording)
            self.robot = exits.enter_context(
                closing(TagRobot(rig, task.robots_field, clock, operator, dry_run=options.dry_run))
            )
            self.robot.supervisor.tell = options.tell
            if options.record:
                self._recorder = recording.TagRecorder(options.record, task, self.robot, emulated=options.emulate)
            self._exits = exits.pop_all()
        atexit.register(self.close)

    def reset(self, rows: Indices, keys: Rows[Key], scenarios: Rows[Scenario]) -> None:
        self.robot.rest()
        self._finished = False
        self._record(None)
        if self.emulation:
            self.emulation.stage(scenarios[0], keys[0])
            self.truth["count"], self.truth["players"] = scenarios["count"], scenarios["players"]
        else:
            scenarios["robot"], scenarios["count"], scenarios["duration"] = (0j, 1 + 0j), 0, EPISODE_LIMIT
            self._task.begin(rows)
        self.robot.start(REQUEST, *scenarios["robot"].item(0))
        self.onboard, self._steps, self._due = Onboard(self._task.rig, self._task.robots_field), 0, self.robot.started
        self.held_back: Counter[str] = Counter()
        """In how many of the episode's steps the supervisor slowed the robot, for each reason."""
        self.verdict["nearest"] = self.verdict["touched_at"] = inf
        self._sense()

    def step(self, commands: Rows[Twist]) -> None:
        if self._finished:
            return
        clock, period = self.robot.clock, self._task.control_period
        command: Any = commands.item(0)
        self.robot.drive(command, period)
        self._record(command)
        self.held_back.update(filter(None, [self.robot.driving.held_back]))
        if self._tell and self._steps % round(TELL_EVERY / period) == 0:
            self._tell(describe(self._raw, self.onboard, command, self.robot.driving.held_back))
        if self.emulation:
            self._task.move_players(self.truth)
            with self.emulation.paused() as scene:
                scene.send_players(self.truth["players"][0], period)
        # After a slow step the next is shorter, but never under half: lost time is not made up in a rush.
        self._steps, self._due = self._steps + 1, max(self._due + period, clock.now() + period / 2)
        clock.sleep(self._due - clock.now())
        self._sense()

    def finish(self) -> None:
        self._finished = True
        self.robot.supervisor.rest()

    def _sense(self) -> None:
        raw = self._unrecorded = self._raw = self.robot.raw()
        self.onboard.sense(raw, self.sensed.records[0], self.sensed.ranges[0])
        judge(self.verdict[0], raw, self.onboard)
        self._referee()
        if self.onboard.touched:
            self.robot.arms.release()

    def _referee(self) -> None:
        if self.emulation:
            with self.emulation.paused() as scene:
                scene.report(self.truth[0])
            self.truth["time"] = self._steps * self._task.control_period
            self.truth["touched_at"] -= self.robot.started - self.emulation.staged_at

    def _record(self, command: tuple[float, float] | None) -> None:
        """What was last sensed is written only once the answer to it is on its way."""
        raw, self._unrecorded = self._unrecorded, None
        if self._recorder and raw:
            self._recorder.write(self._steps, raw, command, self.onboard)

    def _end_recording(self) -> None:
        if self._recorder:
            with closing(self._recorder):
                self._record(None)
                if fault := self.robot.supervisor.fault:
                    self._recorder.note(str(fault))

    def draw(self, row: int) -> Image:
        if not self.emulation:
            return self._task.draw(row, self.truth)
        with self.emulation.paused() as scene:
            return self._camera.draw(row, self.truth["time"][0], scene, self._raw, self.onboard.people)

    def close(self) -> None:
        atexit.unregister(self.close)
        self._exits.close()

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("an environment that holds a robot's devices cannot be copied")


def _check(task: TagTask, options: RobotOptions) -> None:
    if task.size != 1:
        raise AsobiError(f"there is one robot, so num_envs must be 1, not {task.size}")
    if simulated := {"noise", "latency"} & set(task.options.changed()):
        raise AsobiError(f"{min(simulated)} is for simulated sensors; a robot's devices have their own")
    if not all(map(task.rig.field.area.holds, task.robots_field)):
        raise AsobiError(f"an arena of {task.rig.field.arena:g} m does not fit within the rig's field.x and field.y")
    if not options.emulate:
        check_ports(task.rig)
