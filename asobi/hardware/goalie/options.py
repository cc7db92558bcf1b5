"""The options that the goalie's robot adds to any robot's."""

from pathlib import Path
from typing import Self

from pydantic import model_validator

from asobi.hardware.options import RobotOptions


class GoalieRobotOptions(RobotOptions):
    shots: Path | None = None
    """A new CSV file for a dry run's shots. Without one, the first of `shots.csv`, `shots-2.csv`... that is free."""
    frames: bool = False
    """Store the camera's frames in the recording, which only its owner can then read. They may show bystanders."""

    @model_validator(mode="after")
    def _can_be_logged(self) -> Self:
        if self.frames and not self.record:
            raise ValueError("frames are stored in a recording, so give a file to record to")
        if self.shots and not self.dry_run:
            raise ValueError("shots are logged only in a dry run, since a robot that dives cannot watch them")
        if self.shots and (self.shots.exists() or self.shots == self.record):
            raise ValueError(f"{self.shots} exists; remove it, or log the shots to another file")
        return self
