"""The environments, and by name the code that each needs, so that none of it loads before it is used."""

from dataclasses import dataclass

import gymnasium as gym

from asobi.core.errors import AsobiError, unknown

NAMESPACE = "asobi/"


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

    @property
    def name(self) -> str:
        return self.id.removeprefix(NAMESPACE)

    @property
    def baseline(self) -> str:
        return next(iter(self.controllers))

    @property
    def policies(self) -> list[str]:
        """The distinct built-in policies, the simplest first."""
        return ["random", *reversed(self.controllers), "tuned", "learned"]


_TAG_RIG = "asobi.rigs.tag:TagRig"
_TAG_WORLDS = {
    "fast": "asobi.envs.tag.fast:FastWorld",
    "bullet": "asobi.envs.tag.bullet:BulletWorld",
    "robot": "asobi.hardware.tag.world:RobotWorld",
}
_TAG_CONTROLLERS = {
    "go-round": "asobi.baselines.go_round:GoRound",
    "parallel": "asobi.baselines.touch_and_away:Parallel",
    "onward": "asobi.baselines.touch_and_away:Onward",
}

ENTRIES = (
    Entry(
        id="asobi/Tag-v0",
        summary="The tag paper's simulation: one player on a path, or a recorded person",
        game="tag",
        rig=_TAG_RIG,
        task="asobi.envs.tag.paper:PaperTag",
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
        task="asobi.envs.tag.arena:ArenaTag",
        worlds=_TAG_WORLDS,
        controllers=_TAG_CONTROLLERS,
        max_episode_steps=300,
    ),
)


def find_entry(env_id: str) -> Entry:
    """The entry for an id, with or without the `asobi/` prefix."""
    if not isinstance(env_id, str):
        raise AsobiError(f"give an environment's id, such as {ENTRIES[0].id!r}, not {env_id}")
    entries = {entry.name: entry for entry in ENTRIES}
    name = env_id.removeprefix(NAMESPACE)
    if name not in entries:
        raise unknown("environment", name, entries)
    return entries[name]


def entry_of(task: object) -> Entry:
    return next(entry for entry in ENTRIES if entry.task == f"{type(task).__module__}:{type(task).__name__}")


def register_environments() -> None:
    for entry in ENTRIES:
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
