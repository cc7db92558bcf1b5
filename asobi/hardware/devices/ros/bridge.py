"""One connection to rosbridge.

It does not use roslibpy, which reconnects, replays what was published in the meantime, cannot receive CBOR, and sends
from a thread that can be neither waited for nor started twice.
"""

import json
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import cbor2
from websockets.client import ClientProtocol
from websockets.exceptions import InvalidURI
from websockets.uri import parse_uri

from asobi.hardware.clock import Clock
from asobi.hardware.devices.interface import Fault
from asobi.hardware.devices.ros.websocket import SILENT, Channel
from asobi.rigs.parts import Ros

Json = Mapping[str, Any]

MALFORMED = (ValueError, LookupError, TypeError, ArithmeticError, RecursionError, cbor2.CBORDecodeError)
START_TIMEOUT = 5.0  # s for each step of starting; ROS 2 can take a few to discover a topic
POLL_PERIOD = 0.005  # s; arrivals are timed to this, and no backlog grows while nobody calls `read`
GOODBYE_TIMEOUT = 0.5  # s
GET_PARAMETER = "/rosapi/get_param"
_CBOR_MAPS = range(0xA0, 0xC0)  # the first byte of a map, which never starts JSON


class Bridge:
    def __init__(self, device: str, port: str, ros: Ros, clock: Clock) -> None:
        self.device = device
        self.port = port
        self.clock = clock
        self.version = ros.version
        self._handlers: dict[str, Callable[[Json], None]] = {}
        self._responses: dict[str, Json] = {}
        self._calls = 0
        self._lock = threading.RLock()
        self._channel = self._connect()
        self._polling = ExitStack()
        self._polling.callback(clock.every(POLL_PERIOD, self._poll))
        with self.starting():
            if not self.wait(lambda: self._channel.open, START_TIMEOUT):
                raise Fault(device, f"what listens at {port} does not answer as rosbridge does")

    @contextmanager
    def starting(self) -> Iterator[None]:
        """Leave nothing running if the block fails."""
        try:
            yield
        except BaseException:
            self._release()
            raise

    @contextmanager
    def current(self) -> Iterator[None]:
        """Hand all that has arrived to the subscribers, and nothing more during the block."""
        with self._lock:
            self._poll()
            self._check()
            yield

    def advertise(self, name: str, kind: str) -> Callable[[Json], None]:
        """Returns what publishes on the topic."""
        # A queue of one, so that a ROS 1 bridge keeps no old commands for a slow base.
        self._send({"op": "advertise", "topic": name, "type": self._spelt(kind), "latch": False, "queue_size": 1})
        return lambda message: self._send({"op": "publish", "topic": name, "msg": message})

    def subscribe(
        self, name: str, kind: str, handler: Callable[[Json], None], throttle: float = 0.0, *, cbor: bool = False
    ) -> None:
        """Subscribe, in place of any earlier subscription to the topic.

        A message on which `handler` raises one of `MALFORMED` is dropped. `throttle` is the least gap, in seconds.
        `cbor` asks for the encoding that keeps infinities and NaN, all of which are null in JSON.
        """
        if name in self._handlers:
            self._send({"op": "unsubscribe", "topic": name})
        self._handlers[name] = handler
        manner = {"throttle_rate": int(1000 * throttle), "queue_length": 0, "compression": "cbor" if cbor else "none"}
        self._send({"op": "subscribe", "topic": name, "type": self._spelt(kind), **manner})

    def expect(self, name: str, kind: str, heard: Callable[[], bool]) -> None:
        """Wait at the start for a topic to speak."""
        if not self.wait(heard, START_TIMEOUT):
            self._check()
            raise Fault(
                self.device,
                f"no {self._spelt(kind)} came on {name} in {START_TIMEOUT:g} s; check that its node is running, "
                f"the topic's name, and that the robot has ROS {self.version}",
            )

    def parameter(self, name: str) -> Any:
        """Ask rosapi for a node's parameter, and wait for it. `None` if it is not set.

        `name` is `/node/parameter`, as ROS 1 has it, or `/node:parameter`, as ROS 2 does. Either will do for both.
        """
        node, _, own = name.rpartition(":" if ":" in name else "/")
        arguments = {"name": f"{node}:{own}" if self.version == 2 else name.replace(":", "/")}
        self._calls += 1
        call = f"call_service:{self._calls}"
        self._send({"op": "call_service", "id": call, "service": GET_PARAMETER, "args": arguments})
        self.wait(lambda: call in self._responses, START_TIMEOUT)
        self._check()
        response = self._responses.pop(call, {})
        with suppress(*MALFORMED):
            if response["result"] is True:
                value = json.loads(response["values"]["value"] or "null")
                return None if value == "" else value
        raise Fault(self.device, f"{GET_PARAMETER} gives no answer for {name}; start rosapi beside rosbridge")

    def close(self) -> None:
        with self._lock:
            self._channel.say_goodbye()
        try:
            self.wait(lambda: self._channel.closed, GOODBYE_TIMEOUT)
        finally:
            self._release()

    def wait(self, done: Callable[[], bool], timeout: float) -> bool:
        """Take in messages until `done` is true, for `timeout` seconds at most. Returns whether it is."""
        deadline = self.clock.now() + timeout
        while not (done() or self._channel.closed) and self.clock.now() < deadline:
            self.clock.sleep(POLL_PERIOD)
            self._poll()
        return done()

    def _send(self, message: Json) -> None:
        """Put a message on the socket now or never."""
        with self._lock:
            self._channel.send(json.dumps(message).encode())
            if self._channel.congested:
                self._channel.abort()
            self._check()

    def _connect(self) -> Channel:
        try:
            address = parse_uri(self.port)
        except (InvalidURI, ValueError):
            address = None
        if not address or address.secure:
            raise Fault(self.device, f"the port {self.port!r} is not a bridge's address, such as ws://127.0.0.1:9090")
        try:
            connection = socket.create_connection((address.host, address.port), START_TIMEOUT)
            return Channel(connection, ClientProtocol(address, logger=SILENT))
        except (OSError, ValueError) as error:
            raise Fault(self.device, f"cannot reach {self.port} ({error}); is rosbridge running there?") from error

    def _spelt(self, kind: str) -> str:
        return kind.replace("/", "/msg/") if self.version == 2 else kind

    def _poll(self) -> None:
        with self._lock:
            for data in self._channel.receive():
                with suppress(*MALFORMED):
                    message = cbor2.loads(data) if data[0] in _CBOR_MAPS else json.loads(data)
                    if message["op"] == "publish":
                        self._handlers[message["topic"]](message["msg"])
                    elif message["op"] == "service_response":
                        self._responses = {message["id"]: message}  # only one call is ever waited for

    def _check(self) -> None:
        if not self._channel.open:
            raise Fault(self.device, f"the connection to rosbridge at {self.port} is gone")

    def _release(self) -> None:
        self._polling.close()
        with self._lock:
            self._channel.abort()
