"""Short ways to reach the unruly server."""

import asyncio
import sys
import time
from pathlib import Path

import psutil

UNRULY = str(Path(__file__).with_name("unruly.py"))


def unruly(script="None", **entry):
    """A config entry for it, with `script` run before it starts to listen."""
    return {"command": sys.executable, "args": ["-S", UNRULY, script], **entry}


async def act(servers, code, tool="act", **options):
    return await servers.call(tool, {"code": code}, **options)


def running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def until(condition, seconds=10):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        await asyncio.sleep(0.02)
