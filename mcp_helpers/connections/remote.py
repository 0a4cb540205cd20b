"""A server at a URL, through the SDK's two HTTP transports."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

import httpx
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCMessage

from ..background import loop, spawn
from ..errors import describe
from ..redaction import redact
from ..results import plain
from ..settings import http_options
from .session import MESSAGE_BYTES, TOO_LARGE, Expired, Failure, Message, Session


def tidy(record: logging.LogRecord) -> bool:
    """These libraries log whole URLs, and tracebacks for faults that we report in words."""
    record.msg, record.args = redact(record.getMessage()), None
    return record.threadName != "mcp-course" or record.levelno < logging.WARNING


for logger in ("httpx", "mcp.client.sse", "mcp.client.streamable_http"):
    logging.getLogger(logger).addFilter(tidy)


class Body(httpx.AsyncByteStream):
    """A reply's bytes, watched for a message that is too large and for an end that comes too early."""

    def __init__(self, stream: Any, session: Session, number: Any) -> None:
        self.stream, self.session, self.number = stream, session, number

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size, resumable = 0, False
        try:
            async for chunk in self.stream:
                size = len(chunk) + (0 if b"\ndata:" in chunk else size)
                resumable = resumable or b"\nid:" in b"\n" + chunk  # then the SDK asks for the rest
                if size > MESSAGE_BYTES:
                    self.session.end(TOO_LARGE)
                    return
                yield chunk
        finally:
            if not resumable:  # no effect if the answer, which may still be on its way to the session, was in it
                dropped = Failure("the connection dropped before the answer came. The call may have run.")
                loop().call_later(0.5, self.session.fail, self.number, dropped)

    async def aclose(self) -> None:
        await self.stream.aclose()


class Client(httpx.AsyncClient):
    """Fails just the request that met an HTTP fault. The SDK would hang, or end the whole session."""

    def __init__(self, url: str, headers: dict[str, str], session: Session) -> None:
        super().__init__(headers=headers, timeout=httpx.Timeout(session.timeout, read=None), **http_options(url))
        self.session = session

    async def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        posted = request.method == "POST"
        message = json.loads(request.content) if posted else {}
        number = message.get("id") if "method" in message else None
        try:
            response = await super().send(request, **dict(options, stream=True))
            # Over SSE the answer comes on another stream, and the SDK does not stream this reply.
            return await self.checked(response, number if options.get("stream") else None)
        except httpx.HTTPError as error:
            failure = Failure(f"cannot reach {request.url} ({describe(error)}).")
        except Failure as error:
            failure = error
        if not posted:
            raise failure
        self.session.expired |= isinstance(failure, Expired)
        self.session.fail(number, failure)
        return httpx.Response(202, request=request)

    async def checked(self, response: httpx.Response, awaited: Any) -> httpx.Response:
        """`awaited` is the id of the request whose answer should be in this response."""
        request, status = response.request, response.status_code
        response.stream = Body(response.stream, self.session, awaited if status == 200 else None)
        if status == 200 and "event-stream" in response.headers.get("content-type", ""):
            return response
        await response.aread()
        if response.next_request and response.next_request.url.host == request.url.host:
            return response  # the SDK follows a redirect that stays on the server
        if response.is_success and (awaited is None or status == 202 or b'"jsonrpc"' in response.content):
            return response
        forgotten = status == 404 or (status == 400 and "session" in response.text.lower())
        kind = Expired if forgotten and "mcp-session-id" in request.headers else Failure
        what = "a reply that is not MCP" if response.is_success else f"HTTP {status} {response.reason_phrase}"
        detail = response.headers.get("location") or " ".join(redact(response.text, 300).split())
        raise kind(f"{request.url} gave {what}: {detail}", status)


@asynccontextmanager
async def reach(url: str, transport: str, headers: dict[str, str], session: Session) -> AsyncIterator[None]:
    outbox: asyncio.Queue[Message] = asyncio.Queue()
    session.write = outbox.put_nowait

    async def send_all(write: Any) -> None:
        while True:
            await write.send(SessionMessage(JSONRPCMessage.model_validate(await outbox.get())))

    async def receive_all(read: Any) -> None:
        async for item in read:
            if isinstance(item, SessionMessage):
                session.receive(plain(item.message))
            elif len(session.pending) == 1:
                session.fail(
                    next(iter(session.pending)), Failure(f"its reply is not JSON-RPC in UTF-8 ({type(item).__name__}).")
                )
        session.end("it closed the connection.")

    client = Client(url, headers, session)
    if transport == "sse":
        streams: Any = sse_client(url, httpx_client_factory=lambda *_, **__: client)
    else:
        streams = streamable_http_client(url, http_client=client)
    try:
        async with streams as (read, write, *_):
            pumps = [spawn(send_all(write)), spawn(receive_all(read))]
            try:
                yield
            finally:
                client.timeout = httpx.Timeout(1)  # for the goodbye
                for pump in pumps:
                    pump.cancel()
                await asyncio.gather(*pumps, return_exceptions=True)
    finally:
        await client.aclose()
