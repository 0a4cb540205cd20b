"""Exercises of lesson 03."""

import asyncio
import json
import re

from . import exercise, expect


@exercise(
    "3.1",
    hint="""
    call["function"]["arguments"] is a string, and MCP wants an object: use json.loads.
    tools/call takes {"name": ..., "arguments": ...}. For read_resource the method is resources/read.
    """,
    solution="""
    def to_jsonrpc(call, number):
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        if name == "read_resource":
            method, params = "resources/read", {"uri": arguments["uri"]}
        else:
            method, params = "tools/call", {"name": name, "arguments": arguments}
        return {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
    """,
    mistake="""
    def to_jsonrpc(call, number):
        params = {"name": call["function"]["name"], "arguments": json.loads(call["function"]["arguments"])}
        return {"jsonrpc": "2.0", "id": number, "method": "tools/call", "params": params}
    """,
)
def check_to_jsonrpc(to_jsonrpc):
    cases = [
        ("get-sum", {"a": 100, "b": 2.5}),
        ("open_page", {"uri": "https://example.com/酒店", "wait": True}),
        ("get-tiny-image", {}),
        ("read_resource", {"uri": "docs://guide"}),
        ("read_resource", {"uri": "users://002"}),
    ]
    for number, (name, arguments) in enumerate(cases, 7):
        call = {"id": "call_1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        request = to_jsonrpc(call, number)
        expect(isinstance(request, dict), f"return the request as a dict, not {request!r}.")
        wanted = {"jsonrpc": "2.0", "id": number, "method": "resources/read", "params": arguments}
        if name != "read_resource":
            wanted |= {"method": "tools/call", "params": {"name": name, "arguments": arguments}}
        for key, value in wanted.items():
            expect(request.get(key) == value, f'for {name}, "{key}" should be {value!r}, not {request.get(key)!r}.')


@exercise(
    "3.2",
    hint="""
    re.sub(r"[^A-Za-z0-9_-]", "_", name) replaces what is not allowed, but two names can come out the same.
    Give the good names their places first. Then number each of the others until it is free, within 64 characters.
    """,
    solution="""
    import re


    def safe_names(names):
        table = {name: name for name in names if re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)}
        for name in [name for name in names if name not in table]:
            safe = stem = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:58]
            number = 1
            while safe in table:
                number += 1
                safe = f"{stem}_{number}"
            table[safe] = name
        return table
    """,
    mistake="""
    import re


    def safe_names(names):
        return {re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]: name for name in names}
    """,
)
def check_safe_names(safe_names):
    allowed = re.compile(r"[A-Za-z0-9_-]{1,64}")
    cases = [
        ["get-sum", "hotels.search"],
        ["hotels.search", "hotels_search", "hotels/search"],
        ["查询酒店", "查询用户"],
        ["x" * 64 + "_one", "x" * 64 + "_two", "x" * 64],
    ]
    for names in cases:
        table = safe_names(list(names))
        expect(isinstance(table, dict), f"return a dict, not {table!r}.")
        for safe in table:
            expect(allowed.fullmatch(safe), f"a provider would refuse the name {safe!r}.")
        for name in names:
            expect(name in table.values(), f"of {names}, the tool {name!r} is lost. Did two get the same name?")
            expect(
                not allowed.fullmatch(name) or table.get(name) == name, f"{name!r} is fine and should keep its name."
            )
        expect(len(table) == len(names), f"each of {names} should have just one name, but you gave {list(table)}.")


@exercise(
    "3.3",
    hint="""
    Walk through the calls, and collect the read-only ones in a list. At any other call, first gather that list and
    empty it, then await the call on its own. Some calls may be left in the list at the end.
    """,
    solution="""
    async def run_safely(calls, run, read_only):
        results, reads = [], []
        for call in calls:
            if call["name"] in read_only:
                reads.append(call)
            else:
                results += await asyncio.gather(*map(run, reads))
                reads = []
                results.append(await run(call))
        return results + await asyncio.gather(*map(run, reads))
    """,
    mistake="""
    async def run_safely(calls, run, read_only):
        return [await run(call) for call in calls]
    """,
)
async def check_run_safely(run_safely):
    for names in (["write", "read"], ["read", "list", "write", "delete", "list", "read"], ["read", "write"], []):
        await check_order(run_safely, names, {"read", "list"})


async def check_order(run_safely, names, read_only):
    events = []

    async def run(call):
        events.append(("start", call["id"]))
        await asyncio.sleep(0.01)
        events.append(("end", call["id"]))
        return f"result of {call['id']}"

    ids = [f"call {number} ({name})" for number, name in enumerate(names, 1)]
    calls = [{"name": name, "args": {}, "id": id} for name, id in zip(names, ids, strict=True)]
    results = await asyncio.wait_for(run_safely(calls, run, read_only), 5)
    wanted = [f"result of {id}" for id in ids]
    expect(results == wanted, f"for the calls {names} the results should be {wanted}, not {results!r}.")
    expect(len(events) == 2 * len(names), f"of the calls {names}, each should run just once.")
    for later in range(len(names)):
        for earlier in range(later):
            waited = events.index(("end", ids[earlier])) < events.index(("start", ids[later]))
            if read_only.issuperset(names[earlier : later + 1]):
                expect(not waited, f"of {names}, {ids[later]} waited for {ids[earlier]}, but both only read.")
            else:
                expect(waited, f"of {names}, {ids[later]} started before {ids[earlier]} had finished.")
