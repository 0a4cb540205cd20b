"""Anything that a tool returns, as text for the model and media for people."""

import base64
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from .errors import describe
from .redaction import redact

MODEL_CHARACTERS = 20_000
BASE64 = re.compile(r"(?<=;base64,)[A-Za-z0-9+/]+=*|(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{400,}=*")
DATA_URL = re.compile(r"data:([\w/+.-]+);base64,([A-Za-z0-9+/]+=*)")
ENVELOPE = {"content", "contents", "structuredContent", "isError", "resultType", "_meta"}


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
        text = BASE64.sub(lambda run: f"[{len(run[0]):,} characters of base64]" if is_base64(run[0]) else run[0], text)
        if len(text) <= limit:
            return text
        return f"{text[:limit]}\n[Cut: {len(text) - limit:,} more characters. Ask for a smaller part.]"


def is_base64(run: str) -> bool:
    """Unlike a long number, a gene or a row of one letter, it mixes both cases with digits."""
    return all(re.search(kind, run) for kind in ("[A-Z]", "[a-z]", "[0-9]"))


def plain(value: Any) -> Any:
    """The SDK's objects as the JSON that they stand for."""
    return value.model_dump(mode="json", by_alias=True, exclude_none=True) if hasattr(value, "model_dump") else value


def as_json(value: Any, **options: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str, **options)


def lift(value: Any, media: dict[str, Media]) -> Any:
    """`value` as plain data. Media, however deep, moves to `media` and leaves a text block that names it."""

    def keep(name: str, mime_type: str | None, data: str) -> str:
        kind = media.setdefault(data, Media(str(mime_type or "application/octet-stream"), data)).mime_type
        return f"[{name}: {kind}, {len(data.rstrip('=')) * 3 // 4:,} bytes, kept for the user]"

    match value:
        case str() if url := DATA_URL.fullmatch(value):
            return keep("file", url[1], url[2])
        case str():
            return keep("file", None, value) if value and value in media else value
        case bytes():
            try:
                return value.decode()
            except UnicodeDecodeError:
                return keep("file", None, base64.b64encode(value).decode())
        case list() | tuple():
            return [lift(item, media) for item in value]
        case Mapping():
            rest = {str(key): item for key, item in value.items()}
            key = next((key for key in ("blob", "base64", "data") if isinstance(rest.get(key), str)), "")
            labelled = rest.get("type") in ("image", "audio") or rest.keys() & {"mimeType", "mime_type"}
            if key and (labelled or (key == "blob" and "uri" in rest)) and re.fullmatch(r"[\w+/=\r\n-]*", rest[key]):
                name, kind = rest.pop("uri", rest.pop("type", "file")), rest.pop("mimeType", rest.pop("mime_type", ""))
                rest |= {"type": "text", "text": keep(name, kind, rest.pop(key))}
            return {key: lift(item, media) for key, item in rest.items()}
        case object(type=str(), content=content):  # a LangChain message; the adapters put data in its artifact
            artifact, failed = getattr(value, "artifact", None), getattr(value, "status", "") == "error"
            data = artifact.get("structured_content") if isinstance(artifact, Mapping) else None
            return lift({"content": content, "structuredContent": data, "isError": failed}, media)
        case object(model_dump=_):
            return lift(plain(value), media)
    inner = [getattr(value, name, None) for name in ("text", "result")]
    return next((lift(each, media) for each in inner if each is not None and not callable(each)), value)


def block(value: Any) -> str | None:
    """The text of a content block, and after it any other fields, such as annotations. None if this is not a block."""
    match value:
        case {"type": "resource", "resource": inner, **rest}:
            text = text_of(inner)
        case {"type": "resource_link", "uri": uri, **rest}:
            text = f"[link: {uri}] {rest.pop('name', '')} {rest.pop('description', '')}".strip()
        case {"type": "text", "text": str(text), **rest}:
            pass
        case {"uri": uri, "text": str(text), **rest}:
            text = f"[resource: {uri}]\n{text}"
            rest.pop("mimeType", None)
        case _:
            return None
    # LangChain gives each block an id of its own.
    said = {k: v for k, v in rest.items() if v is not None and k != "_meta" and not (k == "id" and "lc_" in str(v))}
    return f"{text}\n{as_json(said)}" if said else text


def text_of(value: Any) -> str:
    if (text := block(value)) is not None:
        return text
    match value:
        case None:
            return ""
        case {"text": inner} | {"result": inner} if len(value) == 1:
            return text_of(inner)
        case list() if not all(map(is_data, value)):
            return "\n".join("null" if item is None else text_of(item) for item in value)
        case dict() if value and (value.keys() <= ENVELOPE or has_blocks(value.get("content"))):
            content = value.get("content", value.get("contents"))
            texts = [text_of(item) for item in (content if isinstance(content, list) else [content])]
            data, rest = value.get("structuredContent"), {k: v for k, v in value.items() if k not in ENVELOPE}
            extra = [data] if data is not None and not repeats(data, texts) else []
            return "\n".join(filter(None, [*texts, *map(as_json, extra + [rest] * bool(rest))]))
        case dict() | list():
            return "" if value == [] else as_json(value)
    return describe(value) if isinstance(value, BaseException) else str(value)


def is_data(item: Any) -> bool:
    """A list of records or numbers stays JSON, whatever keys they happen to have."""
    if isinstance(item, dict):
        return set(item) != {"text"} and block(item) is None
    return isinstance(item, int | float | list | None)


def has_blocks(content: Any) -> bool:
    return isinstance(content, list) and any(block(item) is not None for item in content)


def repeats(data: Any, texts: list[str]) -> bool:
    """Servers often send one thing twice: as text, and as structured content, perhaps under a key such as "result"."""

    def canonical(value: Any) -> str:
        value = block(value) or value
        with suppress(TypeError, ValueError):
            value = json.loads(value)
        return as_json(value, sort_keys=True)

    said = {canonical(text) for text in texts}
    if isinstance(data, dict) and len(data) == 1 and canonical(data) not in said:
        [(key, inner)] = data.items()
        data = data if key != "result" and isinstance(inner, int | float) else inner  # a bare number needs its name
    items = data if isinstance(data, list) else [data]
    return canonical(data) in said or (bool(items) and all(canonical(item) in said for item in items))


def normalise(value: Any) -> Result:
    """Take an MCP result, a string, a list of parts, an object with `text` or `result`, or anything else."""
    if isinstance(value, Result):
        return value
    media: dict[str, Media] = {}
    try:
        text = text_of(data := lift(value, media))
    except (RecursionError, TypeError, ValueError):  # it contains itself, or a model cannot be dumped
        text = data = str(value)
    failed = isinstance(value, BaseException) or (isinstance(data, dict) and data.get("isError") is True)
    return Result(redact(text) if text.strip() else "(no output)", failed, list(media.values()), value)


def failure(message: str) -> dict[str, Any]:
    """Our own errors take the shape of a tool's, so that they go the same way."""
    return {"content": [{"type": "text", "text": message}], "isError": True}
