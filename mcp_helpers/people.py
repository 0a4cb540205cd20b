"""Ask the person at the keyboard: may this call run, and what goes into this form?"""

import json
import re
import sys
from contextvars import ContextVar
from typing import Any

from .background import in_caller
from .errors import CourseError
from .redaction import redact


def printable(text: str) -> str:
    """Text from a server or a model must not move the cursor, or reorder what a person is about to approve."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", "\ufffd", text.replace("\r\n", "\n"))


def field_value(text: str, schema: dict[str, Any]) -> Any:
    """What a person typed, as the value that the field's schema asks for."""
    from jsonschema import Draft202012Validator

    try:
        readings = [text, json.loads(text)]
    except ValueError:
        readings = [text, {"y": True, "yes": True, "n": False, "no": False}.get(text.lower(), text)]
    if "type" not in schema and "$ref" in json.dumps(schema):
        return readings[-1]  # the definition is elsewhere, so the server must be the judge
    validator = Draft202012Validator({key: rule for key, rule in schema.items() if "$ref" not in json.dumps(rule)})
    for reading in readings:
        if validator.is_valid(reading):
            return reading
    raise CourseError(next(validator.iter_errors(readings[schema.get("type") != "string"])).message)


class Person:
    """Asks with `input()`, in a terminal or a plain cell. The widgets put buttons in its place."""

    async def ask(self, question: str) -> str | None:
        """The reply, or None with nobody to ask."""
        if "ipykernel" not in sys.modules and not (sys.stdin and sys.stdin.isatty()):
            return None
        try:
            return (await in_caller(lambda: input(printable(redact(question))))).strip()
        except (EOFError, NotImplementedError):  # a kernel that no page is attached to raises the second
            return None

    async def approve(self, server: str, tool: str, arguments: dict[str, Any]) -> bool | None:
        reply = await self.ask(f"Run {tool} on {server} with {json.dumps(arguments, ensure_ascii=False)}? [y/N] ")
        return None if reply is None else reply.lower() in ("y", "yes", "是")

    async def fill(self, server: str, message: str, schema: dict[str, Any]) -> dict[str, Any] | None:
        if (await self.ask(f"{server} asks: {message}\nAnswer it? [y/N] ") or "").lower() not in ("y", "yes", "是"):
            return None
        answers = {}
        for name, field in schema.get("properties", {}).items():
            hint = ", ".join(str(field[key]) for key in ("description", "enum", "default") if key in field)
            problem = ""
            while name not in answers:
                if (reply := await self.ask(f"{problem}{name} ({hint or field.get('type')}): ")) is None:
                    return None
                if not reply and ("default" in field or name not in schema.get("required", [])):
                    break
                try:
                    answers[name] = field_value(reply, field)
                except CourseError as error:
                    problem = f"{error}. "
        return answers


person: ContextVar[Person] = ContextVar("person", default=Person())  # noqa: B039 - it holds no state
