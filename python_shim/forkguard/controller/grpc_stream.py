"""One bidirectional gRPC call with JSON messages, over h2: grpcio would start six threads in the controller."""

import json
import os
import struct
import sys
import urllib.parse
from typing import Any, Dict, List

from .. import VERSION, GuardError

_BESIDE_FORKGUARD = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))

# Ansible may live in another environment than forkguard and its dependency.
sys.path.append(_BESIDE_FORKGUARD)
try:
    import h2.config
    import h2.connection
    import h2.events
    import h2.exceptions
except Exception as _error:  # code for a newer Python fails in many ways
    raise GuardError(
        "cannot import h2 (%s); install forkguard with the Python that runs Ansible, %s" % (_error, sys.executable)
    ) from None
finally:
    sys.path.pop()

_PREFIX = struct.Struct("!BI")
_STREAM = 1


class CallEnded(Exception):
    pass


class Call:
    """Holds no socket: bytes go in through `feed` and come out of `take_output`."""

    def __init__(self, method: str) -> None:
        self._http = h2.connection.H2Connection(h2.config.H2Configuration(client_side=True, header_encoding="utf-8"))
        self._unsent = bytearray()
        self._received = bytearray()
        self._http.initiate_connection()
        self._http.send_headers(
            _STREAM,
            [
                (":method", "POST"),
                (":scheme", "http"),
                (":path", method),
                (":authority", "forkguard"),
                ("content-type", "application/grpc+json"),
                ("te", "trailers"),
                ("forkguard-version", VERSION),
            ],
        )

    def send(self, message: Dict[str, Any]) -> None:
        # protojson rejects the lone surrogates that stand for undecodable bytes in names.
        payload = json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode("utf-8", "replace")
        self._unsent += _PREFIX.pack(0, len(payload)) + payload

    def take_output(self) -> bytes:
        try:
            while self._unsent:
                room = min(self._http.local_flow_control_window(_STREAM), self._http.max_outbound_frame_size)
                if not room:
                    break
                self._http.send_data(_STREAM, bytes(self._unsent[:room]))
                del self._unsent[:room]
        except h2.exceptions.H2Error as error:
            raise CallEnded(str(error)) from error
        return bytes(self._http.data_to_send())

    def feed(self, data: bytes) -> List[Dict[str, Any]]:
        try:
            events = self._http.receive_data(data)
        except h2.exceptions.H2Error as error:
            raise CallEnded(str(error)) from error
        for event in events:
            if isinstance(event, h2.events.DataReceived):
                self._received += event.data or b""
                self._http.acknowledge_received_data(event.flow_controlled_length or 0, _STREAM)
            elif isinstance(event, (h2.events.ResponseReceived, h2.events.TrailersReceived)):
                headers: Dict[Any, Any] = dict(event.headers or ())
                if "grpc-status" in headers:
                    raise CallEnded(urllib.parse.unquote(headers.get("grpc-message", "it ended the call")))
            elif isinstance(event, (h2.events.StreamReset, h2.events.ConnectionTerminated)):
                raise CallEnded("it ended the call")
        messages = []
        while len(self._received) >= _PREFIX.size:
            end = _PREFIX.size + _PREFIX.unpack_from(self._received)[1]
            if len(self._received) < end:
                break
            messages.append(json.loads(self._received[_PREFIX.size : end]))
            del self._received[:end]
        return messages
