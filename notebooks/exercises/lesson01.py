"""Lesson 1: a client from scratch."""

import json
from collections.abc import Callable
from typing import Any

from . import Wrong, exercise, expect

Message = dict[str, Any]


class StandIn:
    """Enough of a Popen for `send` and `receive`. It answers each request with the messages that `script` gives."""

    def __init__(self, script: Callable[[Any], list[Message]]) -> None:
        self.stdin = self.stdout = self
        self.script = script
        self.heard: list[Message] = []
        self.waiting: list[Message] = []

    def write(self, line: str) -> None:
        if line.strip():
            self.heard.append(message := json.loads(line))
            if "method" in message and "id" in message:
                self.waiting += self.script(message["id"])

    def readline(self) -> str:
        expect(self.waiting, "your code read on after the server's last message. A real server would keep it waiting.")
        return json.dumps({"jsonrpc": "2.0", **self.waiting.pop(0)}) + "\n"

    def flush(self) -> None:
        """Nothing is held back."""

    def kill(self) -> None:
        """There is no process."""


def replying(reply: Message) -> StandIn:
    return StandIn(lambda its_id: [{"id": its_id, **reply}])


def text(words: str) -> Message:
    return {"type": "text", "text": words}


@exercise(
    "1.1",
    hint="""
    Look for "error" in the reply first, since such a reply has no "result". Then gather the text:
    you need it whether the tool failed or not. result.get("isError") is None when the key is missing.
    """,
    solution=r"""
    def call_tool(server, name, arguments):
        reply = request(server, "tools/call", name=name, arguments=arguments)
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        result = reply["result"]
        text = "\n".join(block["text"] for block in result["content"] if block["type"] == "text")
        if result.get("isError"):
            raise RuntimeError(text)
        return text
    """,
    mistake=r"""
    def call_tool(server, name, arguments):
        reply = request(server, "tools/call", name=name, arguments=arguments)
        if "error" in reply:
            raise RuntimeError(reply["error"]["message"])
        return "\n".join(block["text"] for block in reply["result"]["content"] if block["type"] == "text")
    """,
)
def check_call_tool(call_tool: Callable[..., Any]) -> None:
    def outcome(case: str, reply: Message) -> Any:
        try:
            return call_tool(replying(reply), "query_user", {"user_id": "001"})
        except RuntimeError as error:
            return error
        except LookupError as error:
            raise Wrong(f"for {case}, your code raised {error!r}. The reply held {reply}.") from None

    image = {"type": "image", "data": "", "mimeType": "image/png"}
    for case, result, wanted in [
        ("one text block", {"content": [text("北京")], "isError": False}, "北京"),
        ("two text blocks", {"content": [text("one"), text("two")], "isError": False}, "one\ntwo"),
        ("an image and a text", {"content": [image, text("a photo")], "isError": False}, "a photo"),
        ("a result without isError", {"content": [text("No errors found")]}, "No errors found"),
    ]:
        got = outcome(case, {"result": result})
        expect(got == wanted, f"for {case}, expected {wanted!r} but got {got!r}.")
    for case, reply, words in [
        ("a failed tool", {"result": {"content": [text("No such user")], "isError": True}}, "No such user"),
        ("a protocol error", {"error": {"code": -32602, "message": "Invalid params"}}, "Invalid params"),
    ]:
        got = outcome(case, reply)
        expect(isinstance(got, RuntimeError), f"for {case}, your code returned {got!r}. Raise RuntimeError.")
        expect(words in str(got), f"for {case}, the exception should hold the server's words, {words!r}.")


@exercise(
    "1.2",
    hint="""
    Call receive in a loop. The table of the three kinds of message shows what sets a reply apart:
    it has your id, and it has no "method". A notification has no id at all, so use message.get("id").
    """,
    solution="""
    def careful_request(server, method, **params):
        my_id = next(ids)
        send(server, {"jsonrpc": "2.0", "id": my_id, "method": method, "params": params})
        while True:
            message = receive(server)
            if message.get("id") == my_id and "method" not in message:
                return message
    """,
    mistake="""
    def careful_request(server, method, **params):
        my_id = next(ids)
        send(server, {"jsonrpc": "2.0", "id": my_id, "method": method, "params": params})
        while True:
            message = receive(server)
            if message.get("id") == my_id:
                return message
    """,
)
def check_careful_request(careful_request: Callable[..., Any]) -> None:
    def attempt(case: str, before: Callable[[Any], list[Message]], reply: Message) -> None:
        server = StandIn(lambda its_id: [*before(its_id), {"id": its_id, **reply}])
        try:
            got = careful_request(server, "tools/list")
        except KeyError as error:
            raise Wrong(f"when {case}, your code looked for {error} in a message that has none.") from None
        requests = [message for message in server.heard if "method" in message]
        expect(len(requests) == 1, f"when {case}, your code sent {len(requests)} requests. Send one.")
        wanted = {"jsonrpc": "2.0", "id": requests[0]["id"], **reply}
        expect(got == wanted, f"when {case}, your code returned {got}, which is not the reply to its request.")

    good = {"result": {"tools": []}}
    old = {"id": "forgotten", "result": {}}
    note = {"method": "notifications/tools/list_changed"}
    attempt("the reply comes first", lambda _: [], good)
    attempt("an old reply comes first", lambda _: [old], good)
    attempt("a notification comes first", lambda _: [note], good)
    attempt("several messages come first", lambda _: [note, old] * 10, good)
    attempt("the server sends a request with the same id", lambda its_id: [{"id": its_id, "method": "ping"}], good)
    try:
        attempt("the reply is an error", lambda _: [], {"error": {"code": -32603, "message": "Internal error"}})
    except Wrong:
        raise Wrong('a reply may hold an "error" in place of a "result". Return that reply too.') from None


@exercise(
    "1.3",
    hint="""
    Deal with notifications first: "id" not in message. Every reply starts with "jsonrpc" and the request's own id.
    For the rest, copy the shapes under "Two kinds of failure". The name is in message["params"]["arguments"].
    """,
    solution="""
    def answer(message):
        if "id" not in message:
            return None
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if message["method"] == "ping":
            return reply | {"result": {}}
        if message["method"] == "tools/call":
            name = message["params"].get("arguments", {}).get("name")
            text = f"Hello, {name}" if name else "Give a name to greet."
            return reply | {"result": {"content": [{"type": "text", "text": text}], "isError": not name}}
        return reply | {"error": {"code": -32601, "message": "Method not found"}}
    """,
    mistake="""
    def answer(message):
        if "id" not in message:
            return None
        reply = {"jsonrpc": "2.0", "id": message["id"]}
        if message["method"] == "ping":
            return reply | {"result": {}}
        if message["method"] == "tools/call" and (name := message["params"]["arguments"].get("name")):
            return reply | {"result": {"content": [{"type": "text", "text": f"Hello, {name}"}]}}
        return reply | {"error": {"code": -32601, "message": "Method not found"}}
    """,
)
def check_answer(answer: Callable[[Message], Any]) -> None:
    def ask(its_id: int | str, method: str, key: str, **params: Any) -> Message:
        message = {"jsonrpc": "2.0", "id": its_id, "method": method, "params": params}
        try:
            reply = answer(message)
        except KeyError as error:
            raise Wrong(f"your code looked for {error}, which {message} does not have.") from None
        expect(isinstance(reply, dict), f"the request {message} needs a reply, but got {reply!r}.")
        expect(reply.get("id") == its_id, f"a request had the id {its_id!r}, but its reply had {reply.get('id')!r}.")
        expect(reply.get("jsonrpc") == "2.0", 'every message needs "jsonrpc": "2.0".')
        keys = set(reply) - {"jsonrpc", "id"}
        expect(keys == {key}, f'the reply to {message} should have only "{key}" beside jsonrpc and id. It is {reply}.')
        expect(isinstance(reply[key], dict), f'"{key}" should be a dict, not {reply[key]!r}.')
        return reply[key]

    for its_id in (7, "a", 0):
        expect(ask(its_id, "ping", "result") == {}, "the result of a ping is an empty dict.")
    for method in ("notifications/initialized", "notifications/cancelled"):
        try:
            silent = answer({"jsonrpc": "2.0", "method": method}) is None
        except KeyError:
            silent = False
        expect(silent, f"{method} has no id, so it is a notification. Return None.")
    for name in ("Beijing", "北京南站"):
        result = ask(1, "tools/call", "result", name="greet", arguments={"name": name})
        wanted = [text(f"Hello, {name}")]
        expect(result.get("content") == wanted, f'expected "content" to be {wanted}, but the result is {result}.')
        expect(not result.get("isError"), "a greeting that worked should not have isError set.")
    result = ask(2, "tools/call", "result", name="greet", arguments={})
    expect(result.get("isError") is True, 'with no name the tool fails, so its result needs "isError": True.')
    expect(result.get("content"), "a failed tool should say why, in a text block.")
    wanted_error = {"code": -32601, "message": "Method not found"}
    expect(ask(3, "prompts/list", "error") == wanted_error, f"for an unknown method, the error is {wanted_error}.")
