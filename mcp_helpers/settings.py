"""Where the course's files are, and settings from the environment or `.env`."""

import io
import ipaddress
import os
import re
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from .errors import CourseError
from .redaction import is_secret_name, notice

PACKAGE = Path(__file__).resolve().parent
# The course as shipped: inside an installed package, or the checkout around this one.
SOURCE = PACKAGE / "course" if (PACKAGE / "course").is_dir() else PACKAGE.parent


def is_course(folder: Path) -> bool:
    return (folder / "servers" / "practice_map.py").is_file()


def home() -> Path:
    """The folder of `.env`, `output/` and `workspace/`: the course that we are in, or else the current folder."""
    here = Path.cwd()
    folder = os.environ.get("COURSE_HOME") or next(filter(is_course, [here, *here.parents]), here)
    return Path(folder).expanduser().resolve()


def servers_folder() -> Path:
    """The learner's own `servers/` where there is one, so that their edits count."""
    return (home() if is_course(home()) else SOURCE) / "servers"


def workspace() -> Path:
    """The only folder that the course's servers may read and write."""
    folder = home() / "workspace"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CourseError(f"{path} is not UTF-8 text. Save it again with the encoding UTF-8.") from None
    except OSError as error:
        raise CourseError(f"Cannot read {path}: {error.strerror}. Check the path.") from None


def read_env(path: Path) -> dict[str, str]:
    """The settings in an env file. An error gives a line's number but not its text, which may hold a key."""
    from dotenv.parser import parse_stream

    values = {}
    # Windows copies a path with double quotes, in which the \t of "C:\temp" would be a tab.
    text = re.sub(r'''= *"((?:[A-Za-z]:|\.+)\\[^"'\n]*)"''', r"='\1'", read_text(path))
    for line in parse_stream(io.StringIO(text)):
        name, value = line.key or "", (line.value or "").strip().strip("“”‘’")
        if line.error or (name and (line.value is None or "$" in name or re.search(r"[\a\b\t\v\f\r]", value))):
            text = line.original.string
            number = line.original.line + text[: -len(text.lstrip())].count("\n")
            raise CourseError(f"{path}, line {number}: write it as NAME=value, with no quotes around a Windows path.")
        if name:
            values[name] = value
            if is_secret_name(name) or "://" in value:
                notice(name, value)
    return values


def settings() -> dict[str, str]:
    """Every setting that has a value. `.env` is read afresh, so an edit needs no restart; the environment wins."""
    for name, value in os.environ.items():
        if re.fullmatch(r"\w+_API_KEY|COURSE_\w+_URL", name):  # the shell's other variables reach no server unasked
            notice(name, value)
    path = home() / ".env"
    pairs = [*(read_env(path) if path.is_file() else {}).items(), *os.environ.items()]
    return {name: value.strip() for name, value in pairs if value.strip()}


def setting(name: str, default: str = "") -> str:
    return settings().get(name, default)


def is_loopback(url: str) -> bool:
    """Is this URL on this machine? Then a proxy must not be asked for it."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@cache
def certificates() -> Any:
    import httpx

    return httpx.create_ssl_context()  # slow enough to be worth sharing


def http_options(url: str) -> dict[str, Any]:
    """For an httpx client that is to reach `url`."""
    return {"trust_env": not is_loopback(url), "verify": certificates()}
