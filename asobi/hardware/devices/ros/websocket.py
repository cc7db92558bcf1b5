"""One end of a WebSocket, as a client or a server. It has no thread, so bytes move only when a method is called."""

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

SILENT_LOGGER = logging.Logger("websocket", logging.CRITICAL + 1)
LOOPBACK_TIMEOUT = 5.0  # s of real time for the kernel to pass bytes from one socket of this process to another
_READ_SIZE = 65536  # bytes
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)  # SO_LINGER on, with no time to linger

# TCP delivers bytes after an unknown delay, even on loopback, and a stepped clock does not wait for them. So when both
# ends are in this process, they find each other in this table, and each waits for all that the other has written.
_unpaired: dict[tuple[Address, Address], "Channel"] = {}  # by the local and the remote address
_pairing_lock = threading.Lock()


def has_pending_connection(listener: Address) -> bool:
    """Whether this process has a connection to `listener` that is still to be accepted."""
    with _pairing_lock:
        return any(remote == listener for _, remote in _unpaired)


class Channel:
    """A WebSocket on a connected socket. A client starts its handshake at once."""

    def __init__(self, connection: socket.socket, protocol: ClientProtocol | ServerProtocol) -> None:
        connection.setblocking(False)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = connection
        self._protocol = protocol
        self._unsent = b""
        self._fragments = b""
        self._bytes_written = 0
        self._bytes_read = 0
        self.closed = False
        local = connection.getsockname()
        remote = connection.getpeername()
        self._addresses = (local, remote)
        with _pairing_lock:
            self._local_peer: Channel | None = _unpaired.pop((remote, local), None)
            if self._local_peer:
                self._local_peer._local_peer = self
            else:
                _unpaired[self._addresses] = self
        if isinstance(protocol, ClientProtocol):
            protocol.send_request(protocol.connect())
            self._flush()

    @property
    def open(self) -> bool:
        """Whether the handshake is done, and neither end has begun to close."""
        return not self.closed and self._protocol.state is State.OPEN

    @property
    def congested(self) -> bool:
        """Whether the socket has refused some of what was sent."""
        return bool(self._unsent)

    def send(self, data: bytes, *, binary: bool = False) -> None:
        """Send one message. It is dropped if the channel is not open."""
        if self.open:
            if binary:
                self._protocol.send_binary(data)
            else:
                self._protocol.send_text(data)
            self._flush()

    def receive(self) -> list[bytes]:
        """Return the messages that have arrived. This also answers handshakes and pings."""
        ended = self.closed or self._read_socket()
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
            self._close_socket()
        return messages

    def start_closing(self) -> None:
        """Start the closing handshake. The answer closes the channel, and shows that every message has been read."""
        if self.open:
            self._protocol.send_close()
            self._flush()

    def abort(self) -> None:
        """Close at once. What the kernel still holds is thrown away, so that it cannot arrive late."""
        with suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        self._close_socket()

    def _read_socket(self) -> bool:
        """Pass the bytes that have arrived to the protocol. Return whether the stream has ended."""
        while True:
            peer = self._local_peer
            more_expected = peer is not None and (peer.closed or peer._bytes_written > self._bytes_read)
            if peer and not more_expected:
                return False
            try:
                self._socket.settimeout(LOOPBACK_TIMEOUT if more_expected else 0)
                data = self._socket.recv(_READ_SIZE)
            except OSError as error:
                return not isinstance(error, BlockingIOError)
            if not data:
                return True
            self._bytes_read += len(data)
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
                self._close_socket()
                return
            self._unsent = self._unsent[count:]
            self._bytes_written += count

    def _close_socket(self) -> None:
        with _pairing_lock:
            if _unpaired.get(self._addresses) is self:
                del _unpaired[self._addresses]
        self._socket.close()
        self.closed = True
