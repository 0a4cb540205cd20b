"""Lesson 2: the SDK, and a server of your own."""

import re
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import ClientSession, McpError, types
from mcp.server.lowlevel import Server
from mcp.shared.memory import create_connected_server_and_client_session as session_with

from mcp_helpers import CourseError, connect

from . import Wrong, exercise, expect

QUOTES = '''
    %%writefile my_quotes.py
    from mcp.server.fastmcp import FastMCP

    mcp = FastMCP("quotes")
    YUAN_PER_NIGHT = {"garden": 420, "station": 310, "courtyard": 560}


    @mcp.tool()
    def quote(hotel: str, nights: int = 1) -> int:
        """Give the price in yuan of a stay at a hotel, such as "garden"."""
        if hotel not in YUAN_PER_NIGHT:
            raise ValueError(f"There is no hotel {hotel!r}. Choose from {', '.join(YUAN_PER_NIGHT)}.")
        if nights < 1:
            raise ValueError("nights must be 1 or more.")
        return YUAN_PER_NIGHT[hotel] * nights


    @mcp.resource("prices://{hotel}")
    def price(hotel: str) -> str:
        """The price of one night."""
        return f"{quote(hotel)} yuan"


    if __name__ == "__main__":
        mcp.run()
'''


def states(price: int, text: str) -> bool:
    """Whether the text holds this number, as 1260, 1260.0 or 1,260 yuan do and 12600 does not."""
    return price in map(float, re.findall(r"\d+(?:\.\d+)?", re.sub(r",(?=\d{3}\b)", "", text)))


@exercise(
    "2.1",
    hint="""
    Type hints and a default value make the schema, and the docstring makes the description.
    Raise ValueError with the words that the caller should read. For the template, decorate a function
    of `hotel` with @mcp.resource("prices://{hotel}"). Run the cell to save the file before you check again.
    """,
    solution=QUOTES,
    mistake=QUOTES.replace(" Choose from {', '.join(YUAN_PER_NIGHT)}.", ""),
)
async def check_quotes(script: str) -> None:
    async with connect(script, timeout=30) as servers:
        tool = servers.table.get("quote")
        if tool is None:
            raise Wrong("the server has no tool named quote. Is @mcp.tool() above the function?")
        for name, kind in (("hotel", "string"), ("nights", "integer")):
            field = tool.schema.get("properties", {}).get(name, {})
            expect(field.get("type") == kind, f"the schema should give {name} the type {kind}, but it has {field}.")
        expect("nights" not in tool.schema.get("required", []), "nights is required. Give it a default.")
        (server,) = servers
        described = any(each["name"] == "quote" and each.get("description") for each in server.tools)
        expect(described, "quote has no description, so a model could only guess what it does.")

        stays: list[tuple[dict[str, Any], int]] = [
            ({"hotel": "garden", "nights": 3}, 1260),
            ({"hotel": "courtyard", "nights": 2}, 1120),
            ({"hotel": "station"}, 310),
        ]
        for arguments, price in stays:
            result = await servers.call("quote", arguments)
            right = not result.is_error and states(price, result.text)
            expect(right, f"for {arguments}, expected {price} but got {result.text!r}.")
        for nights in (0, -2):
            result = await servers.call("quote", {"hotel": "garden", "nights": nights})
            expect(result.is_error, f"{nights} nights gave {result.text!r} with no isError. Raise an exception.")
        result = await servers.call("quote", {"hotel": "palace"})
        expect(result.is_error, f"an unknown hotel gave {result.text!r} with no isError. Raise an exception.")
        helpful = all(name in result.text for name in ("garden", "station", "courtyard"))
        expect(helpful, f"for an unknown hotel the caller reads {result.text!r}. Name the hotels that there are.")

        expect(server.templates, "the tool is right. Now add the resource template prices://{hotel}.")
        for uri, price in (("prices://garden", 420), ("prices://station", 310)):
            try:
                text = (await servers.read(uri)).text
            except (CourseError, McpError) as error:
                raise Wrong(f"reading {uri} failed: {error}") from None
            expect(states(price, text), f"{uri} should give {price}, but gave {text!r}.")


def offering(names: dict[str, list[str]], unwanted: list[str]) -> Server:
    """A server that offers only these kinds of thing, and notes each request for another kind."""
    server = Server("stock")
    kinds: dict[str, tuple[Any, Any, dict[str, Any]]] = {
        "tools": (types.ListToolsRequest, types.ListToolsResult, {"inputSchema": {"type": "object"}}),
        "resources": (types.ListResourcesRequest, types.ListResourcesResult, {"uri": "desk://rules"}),
        "prompts": (types.ListPromptsRequest, types.ListPromptsResult, {}),
    }

    async def answer(request: Any) -> types.ServerResult:
        kind = request.method.partition("/")[0]
        if kind not in names:
            unwanted.append(kind)
            raise McpError(types.ErrorData(code=types.METHOD_NOT_FOUND, message="Method not found"))
        _, result, fields = kinds[kind]
        return types.ServerResult(result(**{kind: [{"name": name, **fields} for name in names[kind]]}))

    # The SDK works out capabilities from the handlers, so settle them before the refusing handlers go in.
    server.request_handlers.update({kinds[kind][0]: answer for kind in names})
    options = server.create_initialization_options()
    server.create_initialization_options = lambda *_, **__: options  # type: ignore[method-assign]
    server.request_handlers.update({request: answer for request, _, _ in kinds.values()})
    return server


@exercise(
    "2.2",
    hint="""
    hello.mjs declares only the capability "tools", and answers resources/list with "Method not found".
    get_server_capabilities() needs no await. Its .tools, .resources and .prompts are None when not offered.
    Some servers have no tools.
    """,
    solution="""
    async def inventory(session):
        offered = session.get_server_capabilities()
        found = {"tools": [], "resources": [], "prompts": []}
        if offered.tools is not None:
            found["tools"] = [tool.name for tool in (await session.list_tools()).tools]
        if offered.resources is not None:
            found["resources"] = [resource.name for resource in (await session.list_resources()).resources]
        if offered.prompts is not None:
            found["prompts"] = [prompt.name for prompt in (await session.list_prompts()).prompts]
        return found
    """,
    mistake="""
    async def inventory(session):
        found = {"tools": [], "resources": [], "prompts": []}
        for kind in found:
            try:
                found[kind] = [item.name for item in getattr(await getattr(session, f"list_{kind}")(), kind)]
            except McpError:
                pass
        return found
    """,
)
async def check_inventory(inventory: Callable[[ClientSession], Awaitable[Any]]) -> None:
    for names in (
        {"tools": ["quote", "book"], "resources": ["rules"], "prompts": ["choose_hotel"]},
        {"tools": ["add"]},
        {"resources": ["guide"]},
        {"tools": ["search"], "prompts": ["plan_stay"]},
    ):
        unwanted: list[str] = []
        async with session_with(offering(names, unwanted)) as session:
            try:
                got = await inventory(session)
            except McpError as error:
                got = error
        case = f"a server offered {' and '.join(names)}"
        expect(not unwanted, f"{case}, but your code asked it for {' and '.join(unwanted)}.")
        wanted: dict[str, list[str]] = {"tools": [], "resources": [], "prompts": []} | names
        expect(got == wanted, f"{case}. Expected {wanted}, but got {got!r}.")
