"""Either end of a WebSocket, with no thread: bytes move only when it is called."""

import logging
import socket
import struct
import threading
from contextlib import suppress

from websockets.client import ClientProtocol
from websockets.frames import DATA_OPCODES, Frame
from websockets.http11 import Request
from websockets.protocol import State
from websockets.server import ServerProtocol

Address = tuple[str, int]

SILENT = logging.Logger("websocket", logging.CRITICAL + 1)
KERNEL_TIMEOUT = 5.0  # s of real time for the kernel to pass bytes from one socket of this process to another
_CHUNK = 65536
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)

# TCP hands bytes over when it likes, even on loopback, and a stepped clock does not wait for it. So two ends in one
# process find each other here, and each reads all that the other has written.
_unpaired: dict[tuple[Address, Address], "Channel"] = {}
_pairing = threading.Lock()


def is_calling(listener: Address) -> bool:
    """Whether this process has a connection to `listener` that is still to be accepted."""
    with _pairing:
        return any(theirs == listener for _, theirs in _unpaired)


class Channel:
    def __init__(self, connection: socket.socket, protocol: ClientProtocol | ServerProtocol) -> None:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connection
        self._protocol = protocol
        self._unsent = self._fragments = b""
        self._written = self._read = 0
        self.closed = False
        ours, theirs = self._ends = connection.getsockname(), connection.getpeername()
        with _pairing:
            self._twin: Channel | None = _unpaired.pop((theirs, ours), None)
            if self._twin:
                self._twin._twin = self
            else:
                _unpaired[self._ends] = self
        if isinstance(protocol, ClientProtocol):
            protocol.send_request(protocol.connect())
            self._flush()

    @property
    def open(self) -> bool:
        return not self.closed and self._protocol.state is State.OPEN

    @property
    def congested(self) -> bool:
        """Whether the socket has refused some of what was sent."""
        return bool(self._unsent)

    def send(self, data: bytes, *, binary: bool = False) -> None:
        if self.open:
            if binary:
                self._protocol.send_binary(data)
            else:
                self._protocol.send_text(data)
            self._flush()

    def receive(self) -> list[bytes]:
        """The messages that have arrived. Handshakes and pings are answered on the way."""
        ended = self.closed or self._fill()
        messages = []
        for event in self._protocol.events_received():
            if isinstance(event, Request) and isinstance(self._protocol, ServerProtocol):
                self._protocol.send_response(self._protocol.accept(event))
            elif isinstance(event, Frame) and event.opcode in DATA_OPCODES:
                self._fragments += event.data
                if event.fin:
                    messages.append(self._fragments)
                    self._fragments = b""
        self._flush()
        if ended or self._protocol.eof_sent or self._protocol.close_rcvd or self._protocol.handshake_exc:
            self._release()
        return messages

    def say_goodbye(self) -> None:
        """Start the closing handshake. Its answer closes the channel, and shows that all before it has been read."""
        if self.open:
            self._protocol.send_close()
            self._flush()

    def abort(self) -> None:
        """Close at once. What the kernel still holds is thrown away, so that it cannot arrive late."""
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self._release()

    def _fill(self) -> bool:
        """Pass what has come to the protocol. Returns whether the stream has ended."""
        while True:
            twin = self._twin
            owed = twin is not None and (twin.closed or twin._written > self._read)
            if twin and not owed:
                return False
            try:
                self._socket.settimeout(KERNEL_TIMEOUT if owed else 0)
                data = self._socket.recv(_CHUNK)
            except OSError as error:
                return not isinstance(error, BlockingIOError)
            if not data:
                return True
            self._read += len(data)
            try:
                self._protocol.receive_data(data)
            except StopIteration:  # a KeyboardInterrupt has ended the parser
                return True

    def _flush(self) -> None:
        self._unsent += b"".join(self._protocol.data_to_send())
        if self._unsent and not self.closed:
            try:
                self._socket.setblocking(False)
                count = self._socket.send(self._unsent)
            except BlockingIOError:
                return
            except OSError:
                self._release()
                return
            self._unsent = self._unsent[count:]
            self._written += count

    def _release(self) -> None:
        with _pairing:
            if _unpaired.get(self._ends) is self:
                del _unpaired[self._ends]
        self._socket.close()
        self.closed = True
