"""Keep secrets out of sight: note each one where it is read, and hide it in all that goes out."""

import base64
import json
import os
import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus, unquote

HIDDEN = "[hidden]"
PASSWORD = re.compile(r"passw(or)?d|passphrase|secret|(^|_)pass$|_pwd$|^pwd$")
KEY = re.compile(r"api_?key|(key|token|credentials?|cookie|authorization|signature|(^|_)(auth|pat|sig|ak|sk))_?\d*$")
PUBLIC = re.compile(r"(path|file|dir|name|model|version|(?<!session)(?<!session_)id)$")
# What machines make and people don't: a long hex number, digits scattered among letters, or a very long run.
RANDOM = re.compile(r"[\da-f]{12}|\d[a-z]+\d+[a-z]+\d|(?=[a-z]*\d)[a-z\d]{16}|[a-z]{24}", re.IGNORECASE)
TOKEN = re.compile(r"(?!.*\.[a-z]{2,7}$)[\w.+=-]{10,}", re.ASCII)  # one word, and no name of a file or a host
LOGIN = re.compile(r"://([^/\s:@]*):?([^/\s]*)@")
PAIR = re.compile(r"""(?<![\w-])(?<!//)([\w-]+)["']? *[=:] *["']?(?=((?:Bearer |Basic |Token )?[^\s"';&]{1,500}))""")

_spellings: set[str] = set()


def remember(secret: str, shortest: int = 8) -> None:
    """Hide `secret` from now on, also as URLs, JSON and Python would escape it. "ollama" is too short to be a key."""
    for line in map(str.strip, secret.splitlines()):  # a log is read a line at a time
        if len(line) >= shortest and line.lower() not in ("true", "false", "none", "null"):
            escaped = {quote(line), quote(line, safe=""), quote_plus(line), json.dumps(line)[1:-1], repr(line)[1:-1]}
            _spellings.update({line, line.replace("/", r"\/"), *escaped})


def words(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name).lower()


def is_secret_name(name: str) -> bool:
    return bool(PASSWORD.search(name := words(name)) or KEY.search(name)) and not PUBLIC.search(name)


def notice(name: str, value: str) -> None:
    """Remember the secret parts, if any, of a setting, header, argument or URL."""
    value = re.sub(r"(?i)^(Bearer|Basic|Token) +", "", value.strip())
    for user, password in LOGIN.findall(value):
        notice("", user)
        for spelling in (
            password,
            unquote(password),
            base64.b64encode(unquote(f"{user}:{password}").encode()).decode(),
        ):
            notice(f"{user}_password", spelling)
    for key, inner in PAIR.findall(value):  # in a query, a connection string or JSON
        for spelling in {inner, unquote(inner)} if is_secret_name(key) else ():
            notice(key, spelling)
    if url := re.match(r"https?://[^/?#]*(.*)", value):
        for piece in re.split(r"[/?&=#]", url[1]):
            notice("", piece)
    elif is_secret_name(name):
        # POSTGRES_PASSWORD=postgres is no secret, and nor is the path of a key's file.
        if value.lower() not in name.lower() and not (re.search(r"[/\\]", value) and os.path.lexists(value)):
            remember(value, 4 if PASSWORD.search(words(name)) else 8)
    elif TOKEN.fullmatch(value) and RANDOM.search(value) and not PUBLIC.search(words(name)):
        remember(value)


@lru_cache(maxsize=1)
def pattern(count: int) -> re.Pattern[str]:
    """Built again whenever the count of spellings grows."""

    def form(text: str) -> str:
        # A short password may also be part of an ordinary word, which must stay whole. The n of \n is no letter.
        alone = rf"(?![A-Za-z0-9])(?<!(?<!\\)[A-Za-z0-9].{{{len(text)}}})"
        return re.escape(text) + (alone if len(text) < 10 and text.isalnum() else "")

    return re.compile("|".join(map(form, sorted(_spellings, key=len, reverse=True))))


def redact(value: Any, limit: int | None = None) -> Any:
    """A copy of a string, or of JSON-like data, with every known secret hidden and each string cut at `limit`."""
    if isinstance(value, str):
        text = pattern(len(_spellings)).sub(HIDDEN, value) if _spellings else value
        text = text.encode(errors="replace").decode()  # half an emoji is valid JSON but cannot be written as UTF-8
        return text if limit is None or len(text) <= limit else f"{text[:limit]}... [{len(text):,} characters in all]"
    if isinstance(value, dict):
        return {redact(key): redact(item, limit) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [redact(item, limit) for item in value]
    return value
