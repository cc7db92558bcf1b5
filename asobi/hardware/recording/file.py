"""The file of a recording: MCAP with ROS 2 messages, which Foxglove opens. See docs/files.md.

The message classes are generated at run time by `rosbags`, so they have no static types.
"""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from struct import error as StructError
from typing import IO, Any, cast

from mcap.exceptions import McapError
from mcap.records import Attachment, Channel, Footer, McapRecord, Message, Metadata
from mcap.stream_reader import StreamReader
from mcap.writer import CompressionType, Writer
from pydantic import BaseModel, ValidationError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from asobi.core.errors import AsobiError
from asobi.core.files import AppendOnlyFile

FORMAT = 2
TYPES = get_typestore(Stores.ROS2_HUMBLE)
"""The message types by name: those of ROS 2, and those that `declare_message` has added."""
_ROS_VERSION = 2
_HEADER_NAME = "asobi"  # of the metadata record that holds the header


class _Header(BaseModel):
    """The header's fields that a reader relies on. Format 1 has no `frames`, and always stored any camera's frames."""

    format: int
    env: str
    options: dict[str, Any]
    emulated: bool | None = None
    dry_run: bool = False
    conditions: dict[str, bool | float] = {}
    unmeasured: list[str] | None = None
    frames: bool = True


def declare_message(name: str, fields: str) -> None:
    """Add a message type to `TYPES`. `fields` are as in a ROS `.msg` file, with commas in place of line breaks."""
    TYPES.register(get_types_from_msg(fields.replace(", ", "\n"), name))


class RecordingWriter:
    """Writes a new recording. Each `flush` writes a whole chunk, so a killed program loses only what came after it.

    Args:
        path: A file that does not exist yet.
        header: What a reader needs to know. If its `frames` is true, only the file's owner can read the file, since
            frames may show bystanders.
        files: The contents of the files to attach, by name.
        topics: The name of each topic's message type.
        now: The present time on the robot's clock, in seconds. It relates that clock to the date.
    """

    def __init__(
        self, path: Path, header: Mapping[str, Any], files: Mapping[str, bytes], topics: Mapping[str, str], now: float
    ) -> None:
        self._file = AppendOnlyFile(path, private=header["frames"])
        self._epoch = time.time() - now
        try:
            self._write_start(header, files, topics)
        except BaseException:  # without its start the file is of no use, and it would block the next try
            self._file.close()
            path.unlink(missing_ok=True)
            raise

    def _write_start(self, header: Mapping[str, Any], files: Mapping[str, bytes], topics: Mapping[str, str]) -> None:
        self._writer = Writer(cast(IO[bytes], self._file), compression=CompressionType.NONE)
        self._writer.start(profile="ros2", library="asobi")
        self._writer.add_metadata(_HEADER_NAME, {"header": json.dumps({"format": FORMAT, **header})})
        for name, contents in files.items():
            self._writer.add_attachment(0, time.time_ns(), name, "application/octet-stream", contents)
        self._channels: dict[str, int] = {}
        for topic, message_type in topics.items():
            definition, _ = TYPES.generate_msgdef(message_type, _ROS_VERSION)
            schema = self._writer.register_schema(message_type, "ros2msg", definition.encode())
            self._channels[topic] = self._writer.register_channel(topic, "cdr", schema)
        self.flush()

    def nanoseconds(self, clock_time: float) -> int:
        """A time on the robot's clock, as nanoseconds since 1970."""
        return round(1e9 * (self._epoch + clock_time))

    def add(self, topic: str, clock_time: float, message: Any) -> None:
        """Add a message of one of the `TYPES` to the present chunk."""
        data = bytes(TYPES.serialize_cdr(message, message.__msgtype__))
        stamp = self.nanoseconds(clock_time)
        self._writer.add_message(self._channels[topic], stamp, data, stamp)

    def flush(self) -> None:
        """Write the present chunk."""
        self._writer.flush()  # type: ignore[no-untyped-call]

    def close(self) -> None:
        """Write the index. After a failed write, the file just ends at its last whole step, as after a kill."""
        with closing(self._file):
            if not self._file.failure:
                self._writer.finish()  # type: ignore[no-untyped-call]


class Recording:
    """Reads a recording. Iterating over it gives the topic and the bytes of each message."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.whole = False
        """Whether the file has its proper end. This is known only after iterating over all of it."""
        self.header = self._read_header()
        """The fields of `_Header`, by name."""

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
            elif isinstance(record, Footer):
                self.whole = True

    def _read_header(self) -> dict[str, Any]:
        path = self.path
        candidates = (record for record in self._records() if isinstance(record, Metadata | Message))
        first = next(candidates, None)
        if not isinstance(first, Metadata) or first.name != _HEADER_NAME:
            raise AsobiError(f"{path}: not a recording that 'asobi deploy --record' made")
        try:
            fields = json.loads(first.metadata["header"])
            version = fields["format"]
            if version > FORMAT:
                raise AsobiError(f"{path}: in format {version}, newer than this asobi's {FORMAT}; upgrade asobi")
            return _Header.model_validate(fields).model_dump()
        except ValidationError as error:
            problem = error.errors()[0]
            raise AsobiError(f"{path}: damaged header: {problem['loc'][0]}: {problem['msg']}") from error
        except (json.JSONDecodeError, KeyError, TypeError) as error:
            raise AsobiError(f"{path}: damaged header: {error!r}") from error

    def _records(self) -> Iterator[McapRecord]:
        with self.path.open("rb") as file:
            try:
                yield from StreamReader(file, validate_crcs=True).records
            except (McapError, ValueError, StructError) as error:
                # An error at the very end means only that the file was cut short, as it is by a kill.
                if file.read(1):
                    raise AsobiError(f"{self.path}: not an MCAP file, or damaged ({error})") from error
