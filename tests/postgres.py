"""A Postgres server of the tests' own: a scratch cluster on 127.0.0.1 that asks for a password."""

import os
import select
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

USER = "audit"
# With the marks that end the parts of a URI. Tests look for its letters in whatever the command writes.
PASSWORD = "Zq9x@Zq9x/#%"


class Server(NamedTuple):
    port: int

    def uri(self, password=None):
        return f"postgresql://{USER}:{password or quote(PASSWORD, safe='')}@127.0.0.1:{self.port}/postgres"


def programs():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running():
    owner = "postgres" if os.geteuid() == 0 else None  # Postgres refuses to run as root.
    with tempfile.TemporaryDirectory(prefix="robustframe-postgres-") as folder:

        def call(program, *arguments):
            command = [programs() / program, "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=folder, user=owner, stdout=subprocess.DEVNULL, check=True)

        if owner:
            shutil.chown(folder, owner)
        Path(folder, "password").write_text(PASSWORD)
        access = ("--username", USER, "--pwfile", "password", "--auth", "scram-sha-256")
        call("initdb", *access, "--encoding", "UTF8", "--no-locale", "--no-sync")
        server = Server(free_port())
        settings = f"-h 127.0.0.1 -p {server.port} -k '' -F -c TimeZone=Asia/Tokyo"
        try:
            call("pg_ctl", "start", "--wait", "--log", "log", "-o", settings)
            yield server
        finally:
            call("pg_ctl", "stop", "--mode", "immediate")


@contextmanager
def unreliable(server, limit):
    """A way to the server on which each connection breaks once `limit` bytes have come from the server."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.create_connection(("127.0.0.1", server.port)) as upstream:
                room, peers = limit, {self.request: upstream, upstream: self.request}
                while room > 0:
                    sender = select.select(list(peers), [], [])[0][0]
                    if not (data := sender.recv(4096)):
                        return
                    peers[sender].sendall(data)
                    room -= len(data) * (sender is upstream)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,)).start()
        try:
            yield Server(relay.server_address[1])
        finally:
            relay.shutdown()
