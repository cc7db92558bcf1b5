"""A recording: an MCAP file of ROS 2 messages, which Foxglove opens. See docs/files.md."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from struct import error as StructError
from typing import IO, Any, cast

from mcap.exceptions import McapError
from mcap.records import Attachment, Channel, Footer, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import CompressionType, Writer
from pydantic import BaseModel, ValidationError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from asobi.core.errors import AsobiError
from asobi.core.files import GrowingFile

FORMAT = 2
TYPES = get_typestore(Stores.ROS2_HUMBLE)
_HEADER = "asobi"


class _Header(BaseModel):
    """What a reader relies on. Format 1 has no `frames`, and its goalie always stored them."""

    format: int
    env: str
    options: dict[str, Any]
    emulated: bool | None = None
    dry_run: bool = False
    conditions: dict[str, bool | float] = {}
    unmeasured: list[str] | None = None
    frames: bool = True


def declare(kind: str, fields: str) -> None:
    """Add a message of our own to `TYPES`. Its fields are separated by commas."""
    TYPES.register(get_types_from_msg(fields.replace(", ", "\n"), kind))


class Recorder:
    """Each `flush` hands the system a whole chunk, so a killed program loses only what came after the last one."""

    def __init__(
        self, path: Path, header: Mapping[str, Any], files: Mapping[str, bytes], topics: Mapping[str, str], now: float
    ) -> None:
        """Start a new file.

        `files` are attached under their names, and `topics` gives each one's type. `now` is the time on the robot's
        clock, which stands for the present date. Frames may show bystanders, so a file with any is its owner's alone.
        """
        self._file = GrowingFile(path, private=header["frames"])
        self._epoch = time.time() - now
        try:
            self._start(header, files, topics)
        except BaseException:  # without its start the file is of no use, and it would block the next try
            self._file.close()
            path.unlink(missing_ok=True)
            raise

    def _start(self, header: Mapping[str, Any], files: Mapping[str, bytes], topics: Mapping[str, str]) -> None:
        self._writer = Writer(cast(IO[bytes], self._file), compression=CompressionType.NONE)
        self._writer.start(profile="ros2", library="asobi")
        self._writer.add_metadata(_HEADER, {"header": json.dumps({"format": FORMAT, **header})})
        for name, contents in files.items():
            self._writer.add_attachment(0, time.time_ns(), name, "application/octet-stream", contents)
        self._channels: dict[str, int] = {}
        for topic, kind in topics.items():
            schema = self._writer.register_schema(kind, "ros2msg", TYPES.generate_msgdef(kind, 2)[0].encode())
            self._channels[topic] = self._writer.register_channel(topic, "cdr", schema)
        self.flush()

    def nanoseconds(self, moment: float) -> int:
        return round(1e9 * (self._epoch + moment))

    def add(self, topic: str, moment: float, message: Any) -> None:
        """`message` is of one of the `TYPES`."""
        data = bytes(TYPES.serialize_cdr(message, message.__msgtype__))
        stamp = self.nanoseconds(moment)
        self._writer.add_message(self._channels[topic], stamp, data, stamp)

    def flush(self) -> None:
        self._writer.flush()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        with closing(self._file):
            if not self._file.failure:  # else the file ends at its last whole step, like one of a killed program
                self._writer.finish()  # type: ignore[no-untyped-call]


class Recording:
    """Iterating gives the topic and the bytes of each message. After that, `whole` says if the file had its end."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.whole = False
        found = (record for record in self._records() if isinstance(record, Metadata | Message))
        first = next(found, None)
        if not isinstance(first, Metadata) or first.name != _HEADER:
            raise AsobiError(f"{path}: not a recording that 'asobi deploy --record' made")
        try:
            fields = json.loads(first.metadata["header"])
            if fields["format"] > FORMAT:
                raise AsobiError(
                    f"{path}: in format {fields['format']}, newer than this asobi's {FORMAT}; upgrade asobi"
                )
            self.header: dict[str, Any] = _Header.model_validate(fields).model_dump()
        except ValidationError as error:
            problem = error.errors()[0]
            raise AsobiError(f"{path}: damaged header: {problem['loc'][0]}: {problem['msg']}") from error
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise AsobiError(f"{path}: damaged header: {error!r}") from error

    def files(self) -> dict[str, bytes]:
        """The attached files, by name. They come before the first message."""
        start = takewhile(lambda record: not isinstance(record, Message), self._records())
        return {record.name: record.data for record in start if isinstance(record, Attachment)}

    def __iter__(self) -> Iterator[tuple[str, bytes]]:
        topics: dict[int, str] = {}
        for record in self._records():
            if isinstance(record, Channel):
                topics[record.id] = record.topic
            elif isinstance(record, Message):
                yield topics[record.channel_id], record.data
            self.whole |= isinstance(record, Footer)

    def _records(self) -> Iterator[Any]:
        with self.path.open("rb") as file:
            try:
                yield from StreamReader(file, validate_crcs=True).records
            except (McapError, ValueError, StructError) as error:
                if file.read(1):  # else it was cut short, which a kill does
                    raise AsobiError(f"{self.path}: not an MCAP file, or damaged ({error})") from error
