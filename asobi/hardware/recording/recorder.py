"""What every robot's recorder does."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar

from asobi.core.privacy import shareable_options
from asobi.core.records import Floats
from asobi.core.registry import entry_of
from asobi.envs.input_files import input_files
from asobi.envs.task import OUTCOME_FIELDS
from asobi.hardware.recording import ros_messages as ros
from asobi.hardware.recording.file import TYPES, Recorder, Recording, declare

STEP = "/asobi/step"
OUTCOME = "/asobi/outcome"
LOG = "/rosout"
IMAGE = "/camera/image"
OUTCOME_TYPE = "asobi_msgs/msg/Outcome"
declare(OUTCOME_TYPE, "float32[] action, float64 reward, bool terminated, bool truncated")


class RobotRecorder(ABC):
    topics: ClassVar[Mapping[str, str]]
    """The type of each, but for the steps, their outcomes and the log."""
    kind: ClassVar[str]
    """The type of the steps."""

    def __init__(self, path: Path, task: Any, robot: Any, about: Mapping[str, Any]) -> None:
        """`about` goes into the header. Camera frames are stored only if its `frames` is true."""
        env_id = entry_of(task).id
        options = task.options.model_dump(mode="json", exclude={"tracks", "balls"})  # a replay has its own
        header = {"env": env_id, "options": shareable_options(options), "frames": False, **about}
        topics = self._all_topics()
        self._stores_frames: bool = header["frames"]
        if not self._stores_frames:
            topics.pop(IMAGE, None)
        self._recorder = Recorder(path, header, input_files(env_id, options), topics, robot.clock.now())
        self._robot = robot
        self._task = task

    @classmethod
    def _all_topics(cls) -> dict[str, str]:
        return {**cls.topics, LOG: "rcl_interfaces/msg/Log", STEP: cls.kind, OUTCOME: OUTCOME_TYPE}

    @classmethod
    def prepare(cls) -> None:
        """Generate the messages' code, which a connected robot could not wait for."""
        for kind in cls._all_topics().values():
            TYPES.get_msgdef(kind)

    @abstractmethod
    def write(self, key: tuple[int, int], number: int, raw: Any, command: Any, found: Any) -> None:
        """Step 0 starts an episode. The last has no `command`."""

    def write_outcome(self, action: Floats) -> None:
        """What the policy did at the last step, and how that was scored. It goes out in the next step's chunk."""
        outcome = TYPES.types[OUTCOME_TYPE](action, *self._task.reports.item(0)[:OUTCOME_FIELDS])
        self._recorder.add(OUTCOME, self._robot.clock.now(), outcome)

    def _add(self, moment: float, messages: Mapping[str, Any]) -> None:
        for topic, message in messages.items():
            self._recorder.add(topic, moment, message)
        self._recorder.flush()

    def note(self, fault: str) -> None:
        now = self._robot.clock.now()
        self._recorder.add(LOG, now, ros.error(self._recorder.nanoseconds(now), fault))

    def close(self) -> None:
        self._recorder.close()


def read_outcomes(recording: Recording) -> list[Any]:
    """The outcome of each step, or None where it has none, as at the end of an episode."""
    outcomes: list[Any] = []
    for topic, data in recording:
        if topic == STEP:
            outcomes.append(None)
        elif topic == OUTCOME:
            outcomes[-1] = TYPES.deserialize_cdr(data, OUTCOME_TYPE)
    return outcomes
