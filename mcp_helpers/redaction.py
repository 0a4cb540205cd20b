"""Keep secrets out of sight: note each one where it is read, and hide it in all that goes out."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus, unquote

HIDDEN = "[hidden]"
SECRET_NAME = re.compile(
    r"(key|token|secret|passw(or)?d|credential|cookie|authorization|signature)s?(?![a-z])"
    r"|(?<![a-z])(auth|pass|pwd|pat|sig|ak|sk)(?![a-z])"
)
# Letters mixed with digits, or a longer run than any word: made by a machine, whatever its name says.
RANDOM = re.compile(r"(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{8}|[a-z\d]{16}|\d{12}", re.IGNORECASE)
PATH = re.compile(r"[/~.\\]|[A-Za-z]:[/\\]")
URL = re.compile(r"\w+://(?:(?P<user>[^/?#]*)@)?[^/?#]*(?P<path>[^?#]*)\??(?P<query>[^#]*)")

_spellings: set[str] = set()
_pattern = re.compile(r"(?!)")


def remember(secret: str) -> None:
    """Hide `secret` from now on, also as URLs, JSON and Python would escape it."""
    global _pattern
    if len(secret) < 4 or secret in _spellings or secret.lower() in ("true", "false", "none", "null"):
        return
    _spellings.update(
        {secret, quote(secret, safe=""), quote_plus(secret), json.dumps(secret)[1:-1], repr(secret)[1:-1]}
    )
    # A short password may also be part of an ordinary word, which must stay whole.
    forms = sorted(_spellings, key=len, reverse=True)
    _pattern = re.compile(
        "|".join(re.escape(s) + (rf"(?![^\W_])(?<![^\W_].{{{len(s)}}})" if len(s) < 8 else "") for s in forms)
    )


def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return bool(SECRET_NAME.search(words)) and not words.endswith(("path", "file", "dir", "max_tokens"))


def notice(name: str, value: str) -> None:
    """Remember the secret parts, if any, of a setting, header, argument or URL."""
    if url := URL.match(value):
        user, _, password = (url["user"] or "").partition(":")
        for part in (password or user, unquote(password or user)):
            remember(part)
        if value.startswith("http"):
            for segment in url["path"].split("/"):
                notice("", segment)
        for pair in url["query"].split("&"):
            key, _, raw = pair.partition("=")
            notice(key, raw)
            notice(key, unquote(raw))
    elif is_secret_name(name):
        remember(re.sub(r"^(Bearer|Basic|Token) +", "", value, flags=re.IGNORECASE))
    elif not PATH.match(value):
        for word in re.findall(r"[^\s\"',;:={}]+", value):
            if RANDOM.search(word):
                remember(word)


def redact(value: Any, limit: int | None = None) -> Any:
    """A copy of a string, or of JSON-like data, with every known secret hidden and each string cut at `limit`."""
    if isinstance(value, str):
        # Half an emoji is valid JSON but cannot be written as UTF-8, to a file or to a model.
        text = (_pattern.sub(HIDDEN, value) if _spellings else value).encode(errors="replace").decode()
        return text if limit is None or len(text) <= limit else f"{text[:limit]}... [{len(text):,} characters in all]"
    if isinstance(value, dict):
        return {redact(key): redact(item, limit) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact(item, limit) for item in value]
    return value
