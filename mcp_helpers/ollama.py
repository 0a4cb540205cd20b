"""Ollama drops the start of a prompt that overflows its context, and says nothing. So ask it first."""

import json
from typing import Any

from .errors import CourseError
from .settings import http_options


def check_fit(base_url: str, request: dict[str, Any]) -> None:
    import httpx

    model = request["model"]
    with httpx.Client(base_url=base_url.removesuffix("/v1"), timeout=600, **http_options(base_url)) as client:

        def context() -> int:
            loaded = client.get("/api/ps").json()["models"]
            return next((m["context_length"] for m in loaded if m["name"].lower() in names), 0)

        names = (model.lower(), f"{model.lower()}:latest")
        try:
            # No token is shorter than a byte, so a small request needs no count.
            if len(json.dumps([request["messages"], request.get("tools")], ensure_ascii=False).encode()) < context():
                return
            # Only its own API can be told not to truncate. It keeps what it reads now for the real request.
            probe = {"model": model, "messages": list(map(native, request["messages"])), "tools": request.get("tools")}
            reply = client.post(
                "/api/chat", json=probe | {"truncate": False, "stream": False, "options": {"num_predict": 1}}
            )
            if reply.is_success or "context" not in reply.text:
                return  # the real request meets any other fault, and explains it
            size = context()
        except (httpx.HTTPError, ValueError, KeyError):
            return
    raise CourseError(
        f"The request does not fit the {size:,} tokens of context that Ollama gives {model}, and Ollama would silently "
        f"drop part of it. Restart Ollama with OLLAMA_CONTEXT_LENGTH={max(16384, size * 2)}, or offer fewer tools."
    )


def native(message: dict[str, Any]) -> dict[str, Any]:
    """A message as Ollama's own API takes it."""
    content, calls = message.get("content") or "", []
    for call in message.get("tool_calls") or []:
        try:
            arguments = dict(json.loads(call["function"]["arguments"]))
        except (ValueError, TypeError):
            arguments = {"text": call["function"]["arguments"]}
        calls.append({"function": {"name": call["function"]["name"], "arguments": arguments}})
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    return {"role": message["role"], "content": text, "thinking": message.get("reasoning", ""), "tool_calls": calls}
