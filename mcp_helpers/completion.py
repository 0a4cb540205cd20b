"""One streamed request to a model, in the provider's own JSON, so that a run can keep it exactly."""

import asyncio
import json
import re
from collections.abc import Callable
from functools import cache
from typing import Any

import openai
from langchain_openai import ChatOpenAI

from .errors import CourseError, describe
from .models import label
from .ollama import check_fit
from .providers import PROVIDERS
from .record import Iteration
from .redaction import redact, remember
from .settings import http_options, is_loopback

# What a provider's refusal means, by its status and words. The first match counts.
REFUSALS = {
    r"^402|balance|insufficient_quota|arrearage|余额": "The account's balance is empty. Top it up.",
    r"^40[13]|api.?key": "The API key was refused. Check {key} in .env.",
    r"^429": "The provider is busy or the key is over its rate limit. Wait a little, then try again.",
    r"^413|context|too (long|large)|input length|token count|超长": (
        "The conversation overflows the model's context. Start a new one, or offer fewer tools."
    ),
    r"reasoning.effort|/responses": 'This model takes tools only without reasoning: pass reasoning_effort="none".',
    r"support tools": "This model cannot call tools. Pick one that can.",
    r"^404": "Check the model's name and the base URL, which usually ends in /v1. For Ollama: ollama pull NAME.",
    r"^5": "The provider has a fault. Try again later.",
}


def request_settings(model: Any) -> dict[str, Any]:
    """All of a request but its messages and tools."""
    if not isinstance(model, ChatOpenAI):
        raise CourseError("An agent needs a model from chat_model(...), or a ChatOpenAI with no tools bound.")
    remember(model.root_async_client.api_key)
    payload = model._get_request_payload([])
    extra = payload.pop("extra_body", None) or {}
    settings = {key: value for key, value in payload.items() if key not in ("messages", "input")} | extra
    return settings | {"stream": True, "stream_options": {"include_usage": True}}


@cache
def http_client(loopback: bool) -> Any:
    """For the background loop alone: an open connection cannot move between loops."""
    return openai.DefaultAsyncHttpxClient(**http_options("http://localhost" if loopback else ""))


def merge(reply: dict[str, Any], delta: dict[str, Any]) -> None:
    """Add a streamed piece to the reply so far."""
    for key, value in delta.items():
        if key == "tool_calls":
            for piece in value or []:
                calls = reply.setdefault("tool_calls", [])
                # A new id starts a new call, since some providers give every call the same index, or none.
                same = [call for call in calls if call.get("index") == piece.get("index")]
                if not same or (piece.get("id") and piece["id"] != same[-1].get("id")):
                    calls.append({})
                    same = calls
                merge(same[-1], piece)
        elif isinstance(value, dict):
            merge(reply.setdefault(key, {}), value)
        elif isinstance(value, str) and key not in ("role", "id", "type", "name"):
            reply[key] = reply.get(key, "") + value
        elif value not in (None, ""):
            reply[key] = value


async def complete(model: Any, request: dict[str, Any], step: Iteration, on_text: Callable[[str], object]) -> None:
    """Stream the model's reply into `step`."""
    url = str(model.root_async_client.base_url).rstrip("/")
    client = model.root_async_client.with_options(http_client=http_client(is_loopback(url)))
    body = json.dumps(request, ensure_ascii=False, separators=(",", ":")).encode()
    step.bytes_sent, finish = len(body), ""
    provider = getattr(model, "provider", "openai")
    if provider == "ollama":
        await asyncio.to_thread(check_fit, url, request)
    try:
        async with await client.post(
            "/chat/completions", content=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
        ) as stream:
            async for chunk in stream:
                step.usage = chunk.get("usage") or step.usage
                for choice in (chunk.get("choices") or [])[:1]:
                    merge(step.reply, delta := choice.get("delta") or {})
                    finish = choice.get("finish_reason") or finish
                    on_text(redact(delta.get("content") or ""))
    except Exception as error:
        raise CourseError(f"The model {label(model)} {explain(error, url, PROVIDERS[provider].key)}") from None
    finally:
        step.reply = redact(step.reply)
    if not finish:
        raise CourseError(
            f"The reply from {url} was cut off, or is not a streamed chat completion. Try again, and check the URL."
        )
    step.finish_reason = finish


def explain(error: Exception, url: str, key: str) -> str:
    if "Timeout" in type(error).__name__:
        return "did not answer in time (timed out). Try again, or allow more with chat_model(timeout=SECONDS)."
    if not isinstance(error, openai.APIError) or isinstance(error, openai.APIConnectionError):
        why = describe(error.__cause__ or error)
        return f"could not be reached at {url}, or its reply was cut off ({why}). Check the URL and any proxy."
    status = getattr(error, "status_code", "an error")
    words = redact(str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.message), 500)
    fixes = (fix for sign, fix in REFUSALS.items() if re.search(sign, f"{status} {error.code} {words}", re.IGNORECASE))
    return f"answered {status}: {words}\n{next(fixes, '').format(key=key or 'the key')}".strip()
