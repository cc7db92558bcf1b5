"""The bridge itself. It has no thread: all happens in `advance`."""

import heapq
import json
import math
import select
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from typing import Literal

from websockets.server import ServerProtocol

from asobi.hardware.devices.ros.websocket import KERNEL_TIMEOUT, SILENT, Channel, is_calling
from asobi.hardware.emulators.interface import Beams, Wheels
from asobi.hardware.emulators.rosbridge.messages import Dialect, Encoding, Json, encoded
from asobi.hardware.emulators.rosbridge.nodes import ROUNDING, TRANSPORT_DELAY, BaseNode, LidarNode, Node
from asobi.hardware.emulators.wire import LATENESS
from asobi.rigs.parts import Lidar, Ros, WheeledBase


@dataclass
class _Subscription:
    throttle: float  # s
    encoding: Encoding
    sent: float = -math.inf


@dataclass
class _Client:
    channel: Channel
    advertised: dict[str, str] = field(default_factory=dict)
    subscriptions: dict[str, _Subscription] = field(default_factory=dict)


class RosbridgeEmulator:
    rosapi = True
    """Whether the node that serves parameters is running."""
    cbor: Literal["served", "ignored", "broken"] = "served"
    """What comes of asking for CBOR. Old bridges send JSON all the same, and early ones for ROS 2 send nothing."""

    def __init__(
        self, ros: Ros, base: tuple[WheeledBase, Wheels] | None, lidar: tuple[Lidar, Beams] | None, *others: Node
    ) -> None:
        self._version = ros.version
        self.base = BaseNode(Dialect(ros.version), *base) if base else None
        self.lidar = LidarNode(Dialect(ros.version), *lidar) if lidar else None
        self._nodes: list[Node] = [node for node in (self.base, self.lidar, *others) if node]
        self._kinds = {topic: kind for node in self._nodes for topic, kind in node.kinds.items()}
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setblocking(False)
        self._callers = select.poll()
        self._callers.register(self._listener, select.POLLIN)
        self._address = self._listener.getsockname()
        self.port = "ws://{}:{}".format(*self._address)
        self._clients: list[_Client] = []
        self._outgoing: list[tuple[float, int, str, Encoding, bytes]] = []  # a heap, by the time of delivery
        self._order = count()
        self._closed = False
        self._lock = threading.RLock()

    def advance(self, now: float) -> None:
        with self._lock:
            if self._closed:
                return
            self._accept()
            for client in self._clients:
                for text in client.channel.receive():
                    with suppress(ValueError, LookupError, TypeError, OverflowError):  # a bridge only logs these
                        self._handle(client, json.loads(text), now)
            self._clients = [client for client in self._clients if not client.channel.closed]
            if self.base:
                self.base.obey(now)
            for node in self._nodes:
                self._collect(node, now)
            while self._outgoing and self._outgoing[0][0] <= now + ROUNDING:
                due, _, topic, encoding, data = heapq.heappop(self._outgoing)
                self._deliver(topic, encoding, data, due)

    def unplug(self) -> None:
        """Drop every connection. The nodes run on, and the bridge takes new connections."""
        with self._lock:
            for client in self._clients:
                client.channel.abort()
            self._clients = []

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self.unplug()
            self._listener.close()

    def _accept(self) -> None:
        if not self._callers.poll(1000 * KERNEL_TIMEOUT if is_calling(self._address) else 0):
            return  # far sooner than from an `accept` that fails
        try:
            connection, _ = self._listener.accept()
        except OSError:
            return
        try:
            self._clients.append(_Client(Channel(connection, ServerProtocol(logger=SILENT))))
        except OSError:  # the caller has hung up already
            connection.close()

    def _handle(self, client: _Client, request: Json, now: float) -> None:
        if request["op"] == "call_service":
            client.channel.send(json.dumps(self._serve(request)).encode())
            return
        topic = request["topic"]
        match request["op"]:
            case "advertise":
                client.advertised[topic] = request["type"]
            case "unadvertise":
                del client.advertised[topic]
            case "publish":
                for node in self._nodes:
                    node.receive(topic, client.advertised[topic], request["msg"], now)
            case "subscribe" if request.get("type") in (None, self._kinds[topic]):
                in_cbor = request.get("compression") == "cbor" and self.cbor != "ignored"
                throttle = request.get("throttle_rate", 0) / 1000
                client.subscriptions[topic] = _Subscription(throttle, "cbor" if in_cbor else "json")
            case "unsubscribe":
                del client.subscriptions[topic]

    def _serve(self, request: Json) -> Json:
        service = request["service"]
        response = {"op": "service_response", "id": request.get("id"), "service": service}
        if not self.rosapi or service != "/rosapi/get_param":
            return response | {"result": False, "values": f"Service {service} does not exist"}
        return response | {"result": True, "values": {"value": self._parameter(request["args"]["name"])}}

    def _parameter(self, name: str) -> str:
        """As rosapi gives it, in JSON. ROS 1 takes a path. ROS 2 takes only `node:parameter`."""
        if self._version == 2 and name.count(":") != 1:
            return ""
        node, _, own = name.rpartition(":" if self._version == 2 else "/")
        value = self.base.parameter(node, own) if self.base else None
        return json.dumps("" if value is None and self._version == 2 else value)

    def _collect(self, node: Node, now: float) -> None:
        for topic, message, ready in node.publish(now, self._wanted):
            due = ready + TRANSPORT_DELAY + LATENESS * (node.trouble == "late")
            for encoding in self._encodings(topic):
                if data := encoded(topic, message, node.trouble, node.count, encoding):
                    heapq.heappush(self._outgoing, (due, next(self._order), topic, encoding, data))

    def _encodings(self, topic: str) -> set[Encoding]:
        asked = {client.subscriptions[topic].encoding for client in self._clients if topic in client.subscriptions}
        return asked - {"cbor"} if self.cbor == "broken" else asked

    def _wanted(self, topic: str) -> bool:
        return any(topic in client.subscriptions for client in self._clients)

    def _deliver(self, topic: str, encoding: Encoding, data: bytes, due: float) -> None:
        for client in self._clients:
            wish = client.subscriptions.get(topic)
            if not wish or wish.encoding != encoding:
                continue
            if due + ROUNDING >= wish.sent + wish.throttle and not client.channel.congested:
                wish.sent = due
                client.channel.send(data, binary=encoding == "cbor")
