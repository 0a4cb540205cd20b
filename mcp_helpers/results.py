"""Anything that a tool returns, as text for the model and media for people."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from .redaction import redact

MODEL_CHARACTERS = 20_000


@dataclass
class Media:
    mime_type: str
    data: str = field(repr=False)  # base64

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {self.mime_type: self.data} if self.mime_type in ("image/png", "image/jpeg", "image/gif") else {}


@dataclass
class Result:
    text: str
    is_error: bool = False
    media: list[Media] = field(default_factory=list)
    raw: Any = field(default=None, repr=False)

    def for_model(self, limit: int = MODEL_CHARACTERS) -> str:
        """A model sees no error flag, and has room for only so much."""
        text = f"Error: {self.text}" if self.is_error and not self.text.startswith("Error") else self.text
        if len(text) <= limit:
            return text
        return f"{text[:limit]}\n[Cut: {len(text) - limit:,} more characters. Ask for a smaller part.]"


def plain(value: Any) -> Any:
    """The SDK's objects as the JSON that they stand for."""
    return value.model_dump(mode="json", by_alias=True, exclude_none=True) if hasattr(value, "model_dump") else value


def as_json(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except (TypeError, ValueError):  # keys that JSON lacks, or a value that contains itself
        return str(value)


def parts(value: Any) -> Iterator[str | Media]:
    match value := plain(value):
        case None:
            return
        case str():
            yield value
        case bytes():
            yield value.decode(errors="replace")
        case list() | tuple() if all(is_part(item) for item in value):
            for item in value:
                yield from parts(item)
        case {"type": "text", "text": str(text)}:
            yield text
        case {"type": "resource", "resource": resource}:
            yield from parts(resource)
        case {"type": "resource_link", "uri": uri}:
            yield " ".join(
                str(word) for word in (f"[link: {uri}]", value.get("name"), value.get("description")) if word
            )
        case {"uri": uri, "text": str(text)}:
            yield f"[resource: {uri}]\n{text}"
        case {"type": "image" | "audio" | "file", "data": str(data)} | {"base64": str(data)} | {"blob": str(data)}:
            mime_type = str(value.get("mimeType") or value.get("mime_type") or "application/octet-stream")
            name = value.get("uri") or value.get("type", "file")
            yield f"[{name}: {mime_type}, {len(data.rstrip('=')) * 3 // 4:,} bytes, kept for the user]"
            yield Media(mime_type, data)
        case {"content": list(content)} | {"contents": list(content)} if all(is_part(item) for item in content):
            found = list(parts(content))
            yield from found
            if (data := value.get("structuredContent")) is not None and not repeats(data, found):
                yield as_json(data)
        case {"structuredContent": data}:
            yield as_json(data)
        case {"type": "tool", "content": inner} | {"text": inner} | {"result": inner} if is_wrapper(value):
            yield from parts(inner)
        case object(text=inner) | object(result=inner) if not callable(inner):
            yield from parts(inner)
        case Mapping() | list() | tuple():
            yield as_json(value)
        case _:
            yield str(value)


def is_wrapper(value: Mapping[str, Any]) -> bool:
    """A dict with other keys beside `text` or `result` is data, and all of it counts."""
    return len(value) == 1 or value.get("type") == "tool"


def is_part(item: Any) -> bool:
    if isinstance(item, Mapping):
        return "type" in item or "uri" in item or set(item) == {"text"}
    return not isinstance(item, int | float | list | None)


def repeats(data: Any, found: list[str | Media]) -> bool:
    """Servers often send the same thing twice: as text, and as structured content."""

    def leaves(value: Any) -> Iterator[Any]:
        if isinstance(value, dict | list):
            for item in value.values() if isinstance(value, dict) else value:
                yield from leaves(item)
        else:
            yield value

    said = {part.data if isinstance(part, Media) else part for part in found}
    for part in list(said):
        with suppress(ValueError, RecursionError):
            said.update(str(leaf) for leaf in leaves(json.loads(part)))
    said.update(["text", "image", "audio"], (part.mime_type for part in found if isinstance(part, Media)))
    return bool(found) and all(str(leaf) in said for leaf in leaves(data))


def normalise(value: Any) -> Result:
    """Take an MCP result, a string, a list of parts, an object with `text` or `result`, or anything else."""
    if isinstance(value, Result):
        return value
    data = plain(value)
    found = list(parts(data))
    text = redact("\n".join(part for part in found if isinstance(part, str)))
    failed = isinstance(data, Mapping) and (data.get("isError") is True or data.get("status") == "error")
    media = [part for part in found if isinstance(part, Media)]
    return Result(text if text.strip() else "(no output)", failed or isinstance(value, BaseException), media, value)


def failure(message: str) -> dict[str, Any]:
    """Our own errors take the shape of a tool's, so that they go the same way."""
    return {"content": [{"type": "text", "text": message}], "isError": True}
