"""The practice model: fixed rules, not an LLM, behind an OpenAI-compatible endpoint on loopback.

Run `python practice_model.py [--port N]`. Keep practice_rules.py, practice_hotels.py and practice_chat.py beside it.
"""

import argparse
import contextlib
import json
import re
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# A program that loads this file by path doesn't have its folder on sys.path.
sys.path.insert(0, folder := str(Path(__file__).resolve().parent))
try:
    from practice_rules import MODELS, reply
finally:
    sys.path.remove(folder)

Json = dict[str, Any]
MAX_BYTES = 64_000_000
LOOPBACK = r"(https?://)?(127\.0\.0\.1|localhost|\[::1\])(:\d+)?"


class Refusal(Exception):
    """Its arguments are the message and the HTTP status."""


def require(condition: object, message: str, status: int = 400) -> None:
    if not condition:
        raise Refusal(message, status)


def check_tools(tools: list[Json]) -> None:
    require(len(tools) <= 128, f"'tools' holds {len(tools)} tools; the most is 128.")
    names = set()
    for tool in tools:
        require(tool.get("type") == "function", "A tool must be {'type': 'function', 'function': {...}}.")
        name, schema = tool["function"]["name"], tool["function"].get("parameters") or {"type": "object"}
        require(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name), f"Tool name {name!r} must match [A-Za-z0-9_-]{{1,64}}.")
        require(name not in names, f"Tool names must be unique, but {name!r} appears twice.")
        require(schema.get("type") == "object", f"The parameters of {name!r} must be a schema of type 'object'.")
        names.add(name)


def check_messages(messages: list[Json]) -> None:
    require(messages and isinstance(messages, list), "'messages' must be a list of at least one message.")
    waiting: set[str] = set()
    for index, message in enumerate([*messages, {"role": "user", "content": ""}]):  # the extra one ends the last turn
        role, content, where = message["role"], message.get("content"), f"messages[{index}]"
        require(role in ("system", "developer", "user", "assistant", "tool"), f"{where} has the unknown role {role!r}.")
        calls = message.get("tool_calls") or []
        require(isinstance(content, str | list) or (calls and content is None), f"{where}.content must be text.")
        if role == "tool":
            answered = message.get("tool_call_id")
            require(answered in waiting, f"{where} has role 'tool' but answers no open tool call: {answered!r}.")
            waiting.discard(message["tool_call_id"])
            if isinstance(content, list):
                require(all(part["type"] == "text" for part in content), f"{where}: a tool message holds only text.")
            continue
        require(
            not waiting,
            "An assistant message with 'tool_calls' must be followed by a tool message for each 'tool_call_id'. "
            f"These have no answer: {', '.join(sorted(waiting))}.",
        )
        waiting = {call["id"] for call in calls if call["id"]}
        require(len(waiting) == len(calls), f"{where}: each tool call needs an id of its own.")
        require(
            all(isinstance(c["function"]["arguments"], str) for c in calls), f"{where}: arguments must be a string."
        )


def tokens(*values: object) -> int:
    """An estimate: one token for every four bytes."""
    return len(json.dumps(values, ensure_ascii=False).encode(errors="replace")) // 4


def complete(request: Json) -> Json:
    """Answer one chat request. The reply depends on nothing else."""
    model, messages, tools = request["model"], request["messages"], request.get("tools") or []
    require(model in MODELS, f"The model {model!r} does not exist. The models are {', '.join(MODELS)}.", 404)
    check_tools(tools)
    check_messages(messages)
    content, calls = reply(model, messages, [] if request.get("tool_choice") == "none" else tools)
    if request.get("parallel_tool_calls") is False:
        calls = calls[:1]
    message: Json = {"role": "assistant", "content": content}
    for index, (name, arguments) in enumerate(calls):
        function = {"name": name, "arguments": json.dumps(arguments, ensure_ascii=False)}
        call = {"id": f"call_{len(messages)}_{index}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(call)
    read, written = tokens(messages, tools), tokens(content, calls)
    return {
        "id": f"chatcmpl-practice-{len(messages)}-{read}",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written},
    }


def chunks(completion: Json, include_usage: bool) -> Iterator[Json]:
    """The same completion as a stream of deltas."""
    choice = completion["choices"][0]
    text = choice["message"]["content"]
    size = max(20, len(text) // 8)
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": text[start : start + size]} for start in range(0, len(text), size)]
    calls = choice["message"].get("tool_calls", [])
    deltas += [{"tool_calls": [{"index": index, **call}]} for index, call in enumerate(calls)]
    base = {**completion, "object": "chat.completion.chunk", "usage": None}
    for delta in [*deltas, {}]:
        finish = None if delta else choice["finish_reason"]
        yield {**base, "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]}
    if include_usage:
        yield {**base, "choices": [], "usage": completion["usage"]}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self) -> tuple[str, str]:
        """The content type and body of the reply."""
        for source in (self.headers.get("Host", ""), self.headers.get("Origin", "localhost")):
            require(re.fullmatch(LOOPBACK, source), f"Only this machine is served, not {source!r}.", 403)
        size = int(self.headers.get("Content-Length", 0))
        require(0 <= size <= MAX_BYTES, f"A request holds at most {MAX_BYTES:,} bytes.", 413)
        body, route = self.rfile.read(size), f"{self.command} {self.path}"
        if route == "GET /v1/models":
            models = [{"id": name, "object": "model", "created": 0, "owned_by": "mcp-course"} for name in MODELS]
            return "application/json", json.dumps({"object": "list", "data": models})
        require(route == "POST /v1/chat/completions", f"No {route}. Use POST /v1/chat/completions.", 404)
        request = json.loads(body)
        completion = complete(request)
        if not request.get("stream"):
            return "application/json", json.dumps(completion)
        events = map(json.dumps, chunks(completion, (request.get("stream_options") or {}).get("include_usage", False)))
        return "text/event-stream", "".join(f"data: {event}\n\n" for event in [*events, "[DONE]"])

    def do_POST(self) -> None:
        try:
            try:
                status, (kind, body) = 200, self.respond()
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                raise Refusal(f"The body is not a well-formed chat request: {error!r}", 400) from error
        except Refusal as refusal:
            message, status = refusal.args
            fault = {"message": f"[practice model] {message}", "type": "invalid_request_error"}
            kind, body = "application/json", json.dumps({"error": fault})
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))  # json.dumps wrote ASCII
        if status != 200:
            self.send_header("Connection", "close")  # the request's body may be unread
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_POST

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # a stopped run hangs up
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Stay silent: this runs inside notebooks."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128  # the prompt lab starts many runs at once

    def server_bind(self) -> None:
        # HTTPServer's own also looks up the host's name, which can take seconds with no network.
        self.socket.bind(self.server_address)
        self.server_address = self.server_name, self.server_port = self.socket.getsockname()


def serve(port: int = 0) -> ThreadingHTTPServer:
    """Start the endpoint on a daemon thread. Its URL is http://127.0.0.1:{server.server_port}/v1."""
    server = Server(("127.0.0.1", port), Handler)
    threading.Thread(target=server.serve_forever, name="practice-model", daemon=True).start()
    return server


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    try:
        server = Server(("127.0.0.1", parser.parse_args().port), Handler)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot use that port ({error}); leave --port out to get a free one")
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
