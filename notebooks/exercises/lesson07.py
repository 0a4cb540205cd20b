"""Lesson 7: holding sessions, and the dialects of a config."""

import asyncio
import copy
from collections import Counter
from contextlib import asynccontextmanager

from . import exercise, expect


class NotesClient:
    """Has `session` like MultiServerMCPClient. Each one is a new server, in this process, that remembers words."""

    def __init__(self):
        self.connections = {name: {} for name in ("a", "b", "c")}
        self.starts = Counter()

    @asynccontextmanager
    async def session(self, name):
        from mcp.server.lowlevel import Server
        from mcp.shared.memory import create_connected_server_and_client_session
        from mcp.types import TextContent, Tool

        server, words = Server(name), []

        @server.list_tools()
        async def list_tools():
            return [Tool(name="note", inputSchema={"type": "object"})]

        @server.call_tool()
        async def note(tool, arguments):
            words.append(arguments["word"])
            return [TextContent(type="text", text=f"{name}: {' '.join(words)}")]

        self.starts[name] += 1
        async with create_connected_server_and_client_session(server) as session:
            yield session


@exercise(
    "7.1",
    hint="""
        Loop over the servers on the outside, and over each one's calls on the inside.
        Use enumerate(calls) to put each text back in its place.
    """,
    solution="""
        async def call_all(client, calls):
            texts = [None] * len(calls)
            for name in {server for server, _, _ in calls}:
                async with client.session(name) as session:
                    for place, (server, tool, arguments) in enumerate(calls):
                        if server == name:
                            texts[place] = normalise(await session.call_tool(tool, arguments)).text
            return texts
    """,
    mistake="""
        async def call_all(client, calls):
            texts = []
            for name in dict.fromkeys(server for server, _, _ in calls):
                async with client.session(name) as session:
                    for server, tool, arguments in calls:
                        if server == name:
                            texts.append(normalise(await session.call_tool(tool, arguments)).text)
            return texts
    """,
)
async def check_call_all(call_all):
    for names, wanted in [("aa", ["a: 1", "a: 1 2"]), ("babb", ["b: 1", "a: 2", "b: 1 3", "b: 1 3 4"]), ("", [])]:
        client, story = NotesClient(), f"for calls to the servers {list(names)},"
        async with asyncio.timeout(10):
            got = await call_all(client, [(name, "note", {"word": str(n)}) for n, name in enumerate(names, 1)])
        for name, starts in client.starts.items():
            expect(name in names, f"{story} you started server {name}, which no call needs.")
            expect(starts == 1, f"{story} you started server {name} {starts} times, so it forgot its earlier calls.")
        expect(got == wanted, f"{story} the texts should be {wanted}, and yours are {got!r}.")


HTTP, SSE = "https://maps.example/mcp", "https://maps.example/sse"
HEADERS = {"headers": {"Authorization": "Bearer made-up"}}
PROGRAM = {"command": "node", "args": ["files.js"], "env": {"LANG": "zh"}}
# Where the entry is, the entry, and its translation.
ENTRIES = [
    ("mcpServers", PROGRAM, PROGRAM | {"transport": "stdio"}),
    ("mcpServers", {"command": "users", "autoApprove": []}, {"transport": "stdio", "command": "users", "args": []}),
    ("mcpServers", {"url": HTTP} | HEADERS, {"transport": "streamable_http", "url": HTTP} | HEADERS),
    ("mcpServers", {"serverUrl": SSE}, {"transport": "sse", "url": SSE}),
    ("mcpServers", {"url": SSE + "?key=made-up"}, {"transport": "sse", "url": SSE + "?key=made-up"}),
    ("servers", PROGRAM | {"type": "stdio"}, PROGRAM | {"transport": "stdio"}),
    ("servers", {"type": "sse", "url": HTTP}, {"transport": "sse", "url": HTTP}),
    ("servers", {"type": "http", "url": SSE}, {"transport": "streamable_http", "url": SSE}),
]


@exercise(
    "7.2",
    hint="Build each entry afresh, from only the keys that you want. A URL can go on after its path, as in ?key=...",
    solution="""
        from urllib.parse import urlsplit


        def translate_entry(entry):
            kept = {key: entry[key] for key in ("command", "args", "env", "headers") if key in entry}
            if "command" in entry:
                return {"transport": "stdio", "args": []} | kept
            url = entry.get("url") or entry["serverUrl"]
            sse = entry["type"] == "sse" if "type" in entry else urlsplit(url).path.endswith("/sse")
            return {"transport": "sse" if sse else "streamable_http", "url": url} | kept


        def translate(config):
            entries = config.get("mcpServers") or config["servers"]
            return {name: translate_entry(entry) for name, entry in entries.items()}
    """,
    mistake="""
        def translate_entry(entry):
            kept = {key: entry[key] for key in ("command", "args", "env", "headers") if key in entry}
            if "command" in entry:
                return {"transport": "stdio", "args": []} | kept
            url = entry.get("url") or entry["serverUrl"]
            return {"transport": "sse" if url.endswith("/sse") else "streamable_http", "url": url} | kept


        def translate(config):
            entries = config.get("mcpServers") or config["servers"]
            return {name: translate_entry(entry) for name, entry in entries.items()}
    """,
)
def check_translate(translate):
    for root, entry, wanted in ENTRIES:
        got = translate({root: {"one": copy.deepcopy(entry), "two": copy.deepcopy(PROGRAM)}})
        expect(isinstance(got, dict) and set(got) == {"one", "two"}, "return a dict with an entry for each name.")
        # An empty env or headers does no harm.
        made = {key: value for key, value in got["one"].items() if value or key not in ("env", "headers")}
        expect(made == wanted, f"{entry} should become {wanted}, and yours is {made}.")
