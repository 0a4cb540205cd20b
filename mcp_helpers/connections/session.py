"""JSON-RPC over any transport: the client of lesson 01, with deadlines, cancelling and a record of the wire.

The SDK's ClientSession cannot cancel a call on the server, and holds up all replies while a person is being asked.
"""

import asyncio
import itertools
import time
from collections.abc import Awaitable, Callable
from contextvars import Context, ContextVar, copy_context
from dataclasses import dataclass, field
from typing import Any

from ..background import spawn
from ..errors import CourseError, describe
from ..redaction import redact

Message = dict[str, Any]
MESSAGE_BYTES = 50_000_000
TOO_LARGE = f"it sent a message of over {MESSAGE_BYTES // 10**6} MB, which is the limit. Ask it for less."
WIRE_CHARACTERS = 2_000  # of each string; the result itself is kept whole


class Failure(CourseError):
    """A request got no result. `code` is an HTTP status or a JSON-RPC error code, if there was one."""

    def __init__(self, message: str, code: int = 0) -> None:
        super().__init__(message)
        self.code = code


class Expired(Failure):
    """The server has forgotten our session, so it did not run the request."""


@dataclass
class Trace:
    """What one caller's requests caused."""

    wire: list[Message] = field(default_factory=list)
    on_progress: Callable[[Message], object] | None = None


trace: ContextVar[Trace | None] = ContextVar("trace", default=None)


@dataclass
class Pending:
    reply: asyncio.Future[Any]
    deadline: asyncio.Timeout
    context: Context = field(default_factory=copy_context)
    questions: list[asyncio.Task[None]] = field(default_factory=list)


class Session:
    write: Callable[[Message], object]  # the transport sets it

    def __init__(
        self,
        timeout: float,
        record: Callable[[Message], object],
        answer: Callable[[str, Message], Awaitable[Message]],
        notified: Callable[[str, Message], object],
    ) -> None:
        self.timeout, self.record, self.answer, self.notified = timeout, record, answer, notified
        self.ids = itertools.count(1)
        self.pending: dict[Any, Pending] = {}
        self.ended: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        self.expired = False

    def log(self, direction: str, message: Message, context: Context) -> None:
        entry = {"time": time.time(), "direction": direction, "message": redact(message, WIRE_CHARACTERS)}
        self.record(entry)
        if watcher := context.get(trace):
            watcher.wire.append(entry)

    def send(self, **fields: Any) -> None:
        if not self.ended.done():
            message = {"jsonrpc": "2.0", **fields}
            self.log("sent", message, copy_context())
            self.write(message)

    async def request(self, method: str, params: Message) -> Message:
        if self.ended.done():
            raise Failure(self.ended.result())
        number = next(self.ids)
        if method == "tools/call":
            params = params | {"_meta": {"progressToken": number}}
        reply = asyncio.get_running_loop().create_future()
        pending = self.pending[number] = Pending(reply, asyncio.timeout(self.timeout))
        try:
            async with pending.deadline:
                self.send(id=number, method=method, params=params)
                return await reply
        except TimeoutError:
            raise Failure(f"it did not answer within {self.timeout:g} s (timed out).") from None
        finally:
            del self.pending[number]
            for question in pending.questions:
                question.cancel()
            if reply.cancelled() and method != "initialize":  # or the server would work on for nobody
                self.send(method="notifications/cancelled", params={"requestId": number})

    def receive(self, message: Message) -> None:
        method, params = message.get("method"), message.get("params")
        params = params if isinstance(params, dict) else {}
        number = str(params.get("progressToken") if method else message.get("id"))
        pending = self.pending.get(int(number)) if number.isdecimal() else None
        if method and not pending:  # a question or a log line does not say which call it is about: take the latest
            pending = next(reversed(self.pending.values()), None)
        context = pending.context if pending else Context()
        self.log("received", message, context)

        if method and "id" in message:
            question = context.copy().run(spawn, self.respond(message["id"], method, params))
            if pending and method not in ("ping", "roots/list"):
                pending.questions.append(question)
        elif method == "notifications/progress":
            if (watcher := context.get(trace)) and watcher.on_progress:
                context.copy().run(watcher.on_progress, redact(params))
        elif method:
            self.notified(method, params)
        elif pending and isinstance(message.get("result"), dict):
            if not pending.reply.done():
                pending.reply.set_result(message["result"])
        elif pending:
            error = message.get("error")
            error = error if isinstance(error, dict) else {"message": f"its reply is not an MCP result: {message}"}
            text = " ".join(str(error[key]) for key in ("message", "data") if error.get(key))
            self.fail(int(number), Failure(f"{text} (error {error.get('code')})", error.get("code", 0)))

    async def respond(self, number: Any, method: str, params: Message) -> None:
        """Answer a server's question. The clock stops meanwhile, since a person may be thinking."""
        asked = time.monotonic()
        clocks = [(n, p.deadline, p.deadline.when()) for n, p in self.pending.items() if not p.deadline.expired()]
        for _, deadline, _ in clocks:
            deadline.reschedule(None)
        try:
            self.send(id=number, result=await self.answer(method, params))
        except Exception as error:
            self.send(id=number, error={"code": getattr(error, "code", -32603), "message": describe(error)})
        finally:
            for waiting, deadline, when in clocks:
                if when and waiting in self.pending:
                    deadline.reschedule(when + time.monotonic() - asked)

    def fail(self, number: Any, error: Failure) -> None:
        if (pending := self.pending.get(number)) and not pending.reply.done():
            pending.reply.set_exception(error)

    def end(self, reason: str) -> None:
        if not self.ended.done():
            self.ended.set_result(reason)
            for number in self.pending:
                self.fail(number, Failure(reason))
