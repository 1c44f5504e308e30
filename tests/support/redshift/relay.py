"""Lets Redshift's own driver talk to PostgreSQL, and shows each statement to a session on the way."""

import re
import socket
import struct
import threading
from contextlib import suppress

_REDSHIFT_ONLY = {b"client_protocol_version", b"driver_version", b"os_version", b"driver_discovery_version"}


class Relay:
    """`new_session()` gives an object with `prepare(sql, has_parameters)`, which returns SQL, and `executed(sql)`."""

    def __init__(self, server_port, new_session):
        self._server_port, self._new_session = server_port, new_session
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        _in_background(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                _in_background(self._serve, client)

    def _serve(self, client):
        with client, socket.create_connection(("127.0.0.1", self._server_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = _in_background(_until_closed, _pass_replies, server, client)
            _until_closed(self._pass_requests, client, server)
            replies.join()

    def _pass_requests(self, client, server):
        session, prepared, stream = self._new_session(), {}, client.makefile("rb")
        startup = _body(stream)
        fields = startup[4:].split(b"\0")[:-2]
        pairs = [pair for pair in zip(fields[::2], fields[1::2], strict=True) if pair[0] not in _REDSHIFT_ONLY]
        server.sendall(_message(b"", startup[:4] + b"".join(b"%s\0%s\0" % pair for pair in pairs) + b"\0"))
        while kind := stream.read(1):
            body = _body(stream)
            if kind == b"P":
                name, sql, types = body.split(b"\0", 2)
                prepared[name] = sql.decode()
                body = b"\0".join([name, session.prepare(prepared[name], types[:2] != b"\0\0").encode(), types])
            elif kind == b"B":
                session.executed(prepared[body.split(b"\0")[1]])
            server.sendall(_message(kind, body))


def _pass_replies(server, client):
    stream, kind = server.makefile("rb"), None
    while kind != b"Z" and (kind := stream.read(1)):
        # The driver cannot parse "15.1 (Debian ...)".
        client.sendall(_message(kind, re.sub(rb"^(server_version\0\S+) .*", b"\\1\0", _body(stream))))
    while chunk := stream.read1():
        client.sendall(chunk)


def _until_closed(pump, source, target):
    try:
        with suppress(OSError, struct.error):
            pump(source, target)
    finally:
        for end in (source, target):
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _body(stream):
    return stream.read(struct.unpack("!i", stream.read(4))[0] - 4)


def _message(kind, body):
    return kind + struct.pack("!i", len(body) + 4) + body


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread
