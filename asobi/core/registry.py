"""The environments, and by name the code that each needs, so that none of it loads before it is used."""

import os
from dataclasses import dataclass

import gymnasium as gym

from asobi.core.errors import AsobiError, unknown
from asobi.core.imports import import_users_module

NAMESPACE = "asobi/"
GAMES = "ASOBI_GAMES"  # the variable that names users' modules which call `register`, with commas between


@dataclass(frozen=True)
class Entry:
    """One environment. Classes are given as `module:name`."""

    id: str
    summary: str
    game: str
    rig: str
    task: str
    worlds: dict[str, str]
    controllers: dict[str, str]
    """The paper's controllers. The first is the one that `baseline` and `tuned` mean."""
    max_episode_steps: int
    parts: tuple[tuple[str, str], ...] = ()
    """The environments that this one is made of, each with the name of its share of the observation and the action."""

    @property
    def name(self) -> str:
        return self.id.removeprefix(NAMESPACE)

    @property
    def baseline(self) -> str:
        return next(iter(self.controllers))

    @property
    def policies(self) -> list[str]:
        """The distinct built-in policies, the simplest first."""
        return ["random", *reversed(self.controllers), *(() if self.id in _ADDED else ("tuned", "learned"))]


_ADDED: dict[str, Entry] = {}


_TAG_RIG = "asobi.rigs.tag:TagRig"
_TAG_WORLDS = {
    "fast": "asobi.envs.tag.fast:FastWorld",
    "bullet": "asobi.envs.tag.bullet:BulletWorld",
    "robot": "asobi.hardware.robots.tag.world:RobotWorld",
}
_TAG_CONTROLLERS = {
    "go-round": "asobi.baselines.tag:GoRound",
    "parallel": "asobi.baselines.tag:Parallel",
    "onward": "asobi.baselines.tag:Onward",
}
_DARUMASAN_RIG = "asobi.rigs.darumasan:DarumasanRig"
_DARUMASAN_WORLDS = {
    "fast": "asobi.envs.darumasan.fast:FastWorld",
    "bullet": "asobi.envs.darumasan.bullet:BulletWorld",
    "robot": "asobi.hardware.robots.darumasan.world:RobotWorld",
}
_GOALIE_RIG = "asobi.rigs.goalie:GoalieRig"
_GOALIE_WORLDS = {
    "bullet": "asobi.envs.goalie.bullet:BulletWorld",
    "robot": "asobi.hardware.robots.goalie.world:RobotWorld",
}

ENTRIES = (
    Entry(
        id="asobi/Tag-v0",
        summary="The tag paper's simulation: one player on a path, or a recorded person",
        game="tag",
        rig=_TAG_RIG,
        task="asobi.envs.tag.paper_task:PaperTag",
        worlds=_TAG_WORLDS,
        controllers=_TAG_CONTROLLERS,
        # Only a backstop, of 120 s at the shortest control period: an episode runs out when its path does.
        max_episode_steps=4800,
    ),
    Entry(
        id="asobi/TagArena-v0",
        summary="A walled field with one to three players who wander, flee or run at the robot",
        game="tag",
        rig=_TAG_RIG,
        task="asobi.envs.tag.arena_task:ArenaTag",
        worlds=_TAG_WORLDS,
        controllers=_TAG_CONTROLLERS,
        max_episode_steps=300,
    ),
    Entry(
        id="asobi/Darumasan-v0",
        summary='The whole game of red light, green light, with the robot as "it"',
        game="darumasan",
        rig=_DARUMASAN_RIG,
        task="asobi.envs.darumasan.game_task:GameTask",
        worlds=_DARUMASAN_WORLDS,
        controllers={"it": "asobi.baselines.darumasan.whole_game:It"},
        max_episode_steps=3000,
        parts=(("judge", "asobi/DarumasanJudge-v0"), ("approach", "asobi/DarumasanApproach-v0")),
    ),
    Entry(
        id="asobi/DarumasanJudge-v0",
        summary="One freeze: call out the players who move, and overlook their arms",
        game="darumasan",
        rig=_DARUMASAN_RIG,
        task="asobi.envs.darumasan.judge_task:JudgeTask",
        worlds=_DARUMASAN_WORLDS,
        controllers={"threshold": "asobi.baselines.darumasan.judge:Threshold"},
        max_episode_steps=60,  # never reached: the freeze ends after 51
    ),
    Entry(
        id="asobi/DarumasanApproach-v0",
        summary="Drive to the nearest player, touch them with the telescopic arm, and return to the observer",
        game="darumasan",
        rig=_DARUMASAN_RIG,
        task="asobi.envs.darumasan.approach_task:ApproachTask",
        worlds=_DARUMASAN_WORLDS,
        controllers={"approach": "asobi.baselines.darumasan.approach:Approach"},
        max_episode_steps=400,
    ),
    Entry(
        id="asobi/Goalie-v0",
        summary="One shot at a humanoid goalie: hold, squat, or dive to either side",
        game="goalie",
        rig=_GOALIE_RIG,
        task="asobi.envs.goalie.task:DecisionTask",
        worlds={"fast": "asobi.envs.goalie.fast:FastWorld", **_GOALIE_WORLDS},
        controllers={"jump-rule": "asobi.baselines.goalie:JumpRule"},
        max_episode_steps=360,  # a backstop of 12 s
    ),
    Entry(
        id="asobi/GoalieDive-v0",
        summary="The whole save, with a goal for each of twenty joints at 50 Hz",
        game="goalie",
        rig=_GOALIE_RIG,
        task="asobi.envs.goalie.task:DiveTask",
        worlds={"fast": "asobi.envs.goalie.physics_world:MujocoWorld", **_GOALIE_WORLDS},
        controllers={"keyframes": "asobi.baselines.goalie:KeyframeSave"},
        max_episode_steps=600,
    ),
    Entry(
        id="asobi/PingPong-v0",
        summary="Return one ball to a given spot, with a given speed and spin",
        game="pingpong",
        rig="asobi.rigs.pingpong:PingPongRig",
        task="asobi.envs.pingpong.task:ReturnTask",
        worlds={
            "fast": "asobi.envs.pingpong.fast:FastWorld",
            "bullet": "asobi.envs.pingpong.bullet:BulletWorld",
            "robot": "asobi.hardware.robots.pingpong.world:RobotWorld",
        },
        controllers={"planner": "asobi.baselines.pingpong:Planner"},
        max_episode_steps=500,  # a backstop of 5 s
    ),
    Entry(
        id="asobi/PingPongRally-v0",
        summary="Choose each return for five minutes, so that the player wants to play again",
        game="pingpong",
        rig="asobi.rigs.pingpong:PingPongRig",
        task="asobi.envs.rally.task:RallyTask",
        worlds={
            "fast": "asobi.envs.rally.fast:FastWorld",
            "bullet": "asobi.envs.rally.bullet:BulletWorld",
            "robot": "asobi.hardware.robots.rally.world:RobotWorld",
        },
        controllers={"meta-ai": "asobi.baselines.rally:MetaAi", "fixed": "asobi.baselines.rally:Fixed"},
        max_episode_steps=600,  # a backstop, beyond the longest `duration`
    ),
)


def all_entries() -> list[Entry]:
    """Our own, and then users'. A variable names their modules, since worker processes inherit it."""
    for module in os.environ.get(GAMES, "").replace(",", " ").split():
        try:
            import_users_module(module)
        except (ImportError, TypeError) as error:
            raise AsobiError(f"cannot import {module}, which {GAMES} names: {error}") from error
    return [*ENTRIES, *_ADDED.values()]


def find_entry(env_id: str) -> Entry:
    """The entry for an id, with or without the `asobi/` prefix."""
    if not isinstance(env_id, str):
        raise AsobiError(f"give an environment's id, such as {ENTRIES[0].id!r}, not {env_id}")
    entries = {entry.name: entry for entry in all_entries()}
    name = env_id.removeprefix(NAMESPACE)
    if name not in entries:
        raise unknown("environment", name, entries)
    return entries[name]


def entry_of(task: object) -> Entry:
    return next(entry for entry in all_entries() if entry.task == _name_of(type(task)))


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def register(
    name: str,
    *,
    summary: str,
    task: type,
    worlds: dict[str, type],
    controllers: dict[str, type],
    max_episode_steps: int,
) -> None:
    """Add a game of your own as `asobi/NAME`. It is provisional, as tasks and worlds are. See examples/new_game.py.

    `worlds` are by backend, and must hold `fast`. The first of the `controllers` is the baseline.
    """
    env_id = NAMESPACE + name.removeprefix(NAMESPACE)
    if env_id in gym.registry:
        raise AsobiError(f"{env_id} is already registered")
    if "fast" not in worlds or not controllers:
        raise AsobiError(f"{env_id} needs a world named fast, and a controller to be its baseline")
    entry = Entry(
        id=env_id,
        summary=summary,
        game=name,
        rig="",
        task=_name_of(task),
        worlds={backend: _name_of(world) for backend, world in worlds.items()},
        controllers={own: _name_of(controller) for own, controller in controllers.items()},
        max_episode_steps=max_episode_steps,
    )
    _register(entry)
    _ADDED[env_id] = entry


def register_environments() -> None:
    for entry in ENTRIES:
        _register(entry)


def _register(entry: Entry) -> None:
    gym.register(
        entry.id,
        entry_point="asobi.envs.env:GameEnv",
        vector_entry_point="asobi.envs.vector:GameVectorEnv",
        max_episode_steps=entry.max_episode_steps,
        # The environment enforces the order of calls, and the tests run the checker, so these would only cost time.
        order_enforce=False,
        disable_env_checker=True,
        kwargs={"env_id": entry.id},
    )
