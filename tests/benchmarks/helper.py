"""What the helper adds to a call, a re-run cell and an import, and how it grows with its input."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
import tracemalloc
from statistics import median

import psutil
from hotel import COMMAND
from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from mcp_helpers import Agent, chat_model, connect
from mcp_helpers.settings import servers_folder

MANY_TOOLS = """
import json, sys
schema = {"type": "object", "properties": {"size": {"type": "integer"}}}
tools = [{"name": f"tool_{n}", "description": "x" * 300, "inputSchema": schema} for n in range(int(sys.argv[1]))]
for request in map(json.loads, sys.stdin):
    size = request.get("params", {}).get("arguments", {}).get("size", 0)
    result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "tools": tools}
    result = {"content": [{"type": "text", "text": "lorem ipsum " * (size // 12)}]} if size else result
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""


def row(name, figure):
    print(f"| {name} | {figure} |", flush=True)


async def timed(work, repeats=1):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        await work()
        times.append(time.perf_counter() - began)
    return f"{median(times) * 1000:,.{2 if median(times) < 0.01 else 0}f} ms"


async def time_and_memory(work):
    figure = await timed(work, 3)
    tracemalloc.start()
    await work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return f"{figure}, {peak / 1e6:.1f} MB"


async def overheads():
    for name, command in {
        "`import mcp_helpers`, whole process": [sys.executable, "-c", "import mcp_helpers"],
        "`mcp-course --help`": [COMMAND, "--help"],
    }.items():
        row(name, await timed(lambda: asyncio.to_thread(subprocess.check_output, command), 9))  # noqa: B023
    users = StdioServerParameters(command=sys.executable, args=[str(servers_folder() / "users.py")])
    async with stdio_client(users) as streams, ClientSession(*streams) as session:
        await session.initialize()
        row(
            "A call on a bare `ClientSession`",
            await timed(lambda: session.call_tool("query_user", {"user_id": "001"}), 500),
        )
    servers = await connect()
    await servers.call("list_pages")
    row(
        "The same call through `servers.call`", await timed(lambda: servers.call("query_user", {"user_id": "001"}), 500)
    )
    row("Running `await connect()` again", await timed(connect, 20))
    await servers.close()


async def iterations(number):
    async with connect("users") as servers:
        agent = Agent(chat_model("practice:endless"), servers, max_iterations=number)

        async def work():
            run = await agent.run("Look up user 001", on_event=lambda event: None)
            assert len(run.calls) == number

        row(f"{number} iterations", await time_and_memory(work))
        row("... bytes sent in all", f"{sum(step.bytes_sent for step in agent.runs[-1].iterations) / 1e6:.1f} MB")


def many_tools(number):
    return connect(config={"many": {"command": sys.executable, "args": ["-c", MANY_TOOLS, str(number)]}})


async def tools(number):
    async def work():
        async with many_tools(number) as servers:
            assert len(servers.table) == number

    row(f"Connecting to {number:,} tools", await time_and_memory(work))


async def result(megabytes):
    async with many_tools(1) as servers:
        row(
            f"A result of {megabytes} MB",
            await time_and_memory(lambda: servers.call("tool_0", {"size": megabytes * 10**6})),
        )


async def places(number, folder):
    chance = random.Random(number)
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [116 + chance.random(), 39 + chance.random()]},
            "properties": {"name": f"Place {n}", "tourism": chance.choice(["hotel", "museum"])},
        }
        for n in range(number)
    ]
    file = folder / "places.geojson"
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}), encoding="utf-8")
    os.environ["COURSE_PLACES"] = str(file)
    began = time.perf_counter()
    async with connect("maps") as servers:
        run = await Agent(chat_model(), servers).run("Find the 3 hotels nearest Place 77")
        assert "| 3 |" in run.answer, run
        seconds = time.perf_counter() - began
        memory = max(child.memory_info().rss for child in psutil.Process().children())
    row(f"A map of {number:,} places: start it, find 3 hotels", f"{seconds * 1000:,.0f} ms, {memory / 1e6:.0f} MB")


async def everything(folder):
    print("| Measure | Figure |\n|---|---|")
    await overheads()
    for grow, sizes in ((iterations, (30, 300)), (tools, (500, 5000)), (result, (4, 40))):
        for size in sizes:
            await grow(size)
    for size in (10_000, 100_000):
        await places(size, folder)


def measure(folder):
    asyncio.run(everything(folder))
