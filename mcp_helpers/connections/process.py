"""A server that we start: its environment, its pipes and its end.

The SDK's stdio_client needs a stderr with a file descriptor, slows down on large messages, and stops at a stray byte.
"""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from ..config import ServerConfig
from ..install import fetched_node_folder
from ..redaction import is_secret_name, notice
from . import watchdog
from .session import MESSAGE_BYTES, TOO_LARGE, Failure, Message, Session

# What any program needs in order to run, to show a window and to reach the network. No key is among them.
INHERITED = (
    "HOME|USER|LOGNAME|SHELL|TERM|LANG|LC_.*|TZ|TMPDIR|TE?MP|(WAYLAND_)?DISPLAY|XAUTHORITY|XDG_.*|(HTTPS?|ALL|NO)_PROXY|"
    "SSL_CERT_.*|NODE_EXTRA_CA_CERTS|(LOCAL)?APPDATA|HOMEDRIVE|HOMEPATH|PATHEXT|PROCESSOR_ARCHITECTURE|PROGRAMFILES.*|"
    "SYSTEMDRIVE|SYSTEMROOT|COMSPEC|USERNAME|USERPROFILE"
)
MIRRORS = {"npx": "|NPM_CONFIG_.*", "npm": "|NPM_CONFIG_.*", "uvx": "|UV_.*", "uv": "|UV_.*", "pipx": "|PIP_.*"}
# Apart from us, so that an interrupt meant for a cell does not reach them.
APART: dict[str, Any] = {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}


def environment(config: ServerConfig) -> dict[str, str]:
    wanted = re.compile(INHERITED + MIRRORS.get(Path(config.command).stem, ""), re.IGNORECASE)
    env = {name: value for name, value in os.environ.items() if wanted.fullmatch(name) and not is_secret_name(name)}
    for value in env.values():
        if "@" in value and "://" in value:
            notice("", value)  # a proxy's password
    folders = [Path(sys.executable).parent, fetched_node_folder(), *os.get_exec_path()]
    path = os.pathsep.join(str(folder) for folder in folders if folder)
    return env | {"PATH": path, "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1"} | config.env


@cache
def guard() -> subprocess.Popen[bytes]:
    """The watchdog. Its stdin closes when this process ends, however that happens."""
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **APART}
    return subprocess.Popen([sys.executable, "-P", watchdog.__file__], stdin=subprocess.PIPE, bufsize=0, **quiet)


def tell_guard(pid: int) -> None:
    with suppress(OSError):
        guard().stdin.write(b"%d\n" % pid)  # type: ignore[union-attr]


class Process(asyncio.SubprocessProtocol):
    """Cuts the output into lines. JSON-RPC goes to the session, and all else to the log."""

    def __init__(self, session: Session, log: Callable[[str], object]) -> None:
        self.session, self.log = session, log
        self.buffers = {1: bytearray(), 2: bytearray()}
        self.exited = asyncio.Event()
        self.url: asyncio.Future[str] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def write(self, message: Message) -> None:
        self.transport.get_pipe_transport(0).write(json.dumps(message).encode() + b"\n")

    def pipe_data_received(self, fd: int, data: bytes | str) -> None:
        assert isinstance(data, bytes)
        buffer = self.buffers[fd]
        for piece in data.splitlines(keepends=True):
            buffer += piece
            if len(buffer) > MESSAGE_BYTES:
                buffer.clear()
                self.session.end(TOO_LARGE)
            elif piece.endswith(b"\n"):
                self.line(fd, bytes(buffer))
                buffer.clear()

    def line(self, fd: int, data: bytes) -> None:
        text = data.decode(errors="replace").rstrip()
        start = text.find("{") if fd == 1 and '"jsonrpc"' in text else -1  # a print() with no line end may come first
        if start < 0:
            if fd == 1 and not self.url.done() and re.fullmatch(r"https?://\S+", text):
                self.url.set_result(text)
            elif text:
                self.log(text)
            return
        try:
            data.decode()
            message = json.loads(text[start:])
        except (ValueError, RecursionError) as error:
            self.log(text)
            if (number := re.search(r'"id": ?(\d+)', text)) and '"method"' not in text:
                self.session.fail(int(number[1]), Failure(f"its reply is not JSON in UTF-8 ({error}). Fix the server."))
        else:
            self.session.receive(message)

    def process_exited(self) -> None:
        self.exited.set()
        asyncio.get_running_loop().call_later(0.1, self.connection_lost, None)  # a child may hold the pipes open

    def connection_lost(self, exc: Exception | None) -> None:
        for fd, buffer in self.buffers.items():
            self.line(fd, bytes(buffer))
            buffer.clear()
        self.session.end(f"its process ended with status {self.transport.get_returncode()}.")


@asynccontextmanager
async def launch(config: ServerConfig, session: Session, log: Callable[[str], object]) -> AsyncIterator[Process]:
    env = environment(config)
    command = os.path.expanduser(config.command)  # noqa: PTH111 - Path would drop the ./ of ./server
    program = shutil.which(Path(config.cwd, command) if re.search(r"[/\\]", command) else command, path=env["PATH"])
    if not program:
        raise Failure(f'the command "{config.command}" was not found. Install it, or give its full path.')
    if not Path(config.cwd).is_dir():
        raise Failure(f'its folder {config.cwd} does not exist. Correct "cwd".')
    transport, process = await asyncio.get_running_loop().subprocess_exec(
        lambda: Process(session, log), program, *config.args, env=env, cwd=config.cwd, **APART
    )
    pid = transport.get_pid()
    tell_guard(pid)
    try:
        yield process
    finally:
        members = [] if process.exited.is_set() else watchdog.family(pid)
        try:
            process.transport.get_pipe_transport(0).close()  # the protocol's way to say goodbye
            await asyncio.wait([asyncio.ensure_future(process.exited.wait())], timeout=2)
        finally:
            watchdog.kill(pid, members)
            tell_guard(pid)
            await process.exited.wait()
            transport.close()
