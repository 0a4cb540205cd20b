"""Lesson 0: start here."""

import json
from collections.abc import Callable
from typing import Any

from . import Wrong, exercise, expect


@exercise(
    "0.1",
    hint="`indent` is what spreads the JSON over several lines. And json.dumps adds no line break at the end.",
    solution=r"""
    import json


    def to_line(message):
        return json.dumps(message) + "\n"
    """,
    mistake=r"""
    def to_line(message):
        return str(message) + "\n"
    """,
)
def check_to_line(to_line: Callable[[dict[str, Any]], Any]) -> None:
    messages: list[dict[str, Any]] = [{"method": "ping"}, {"text": "北京\n南站", "ok": True, "photo": None}]
    for message in messages:
        line = to_line(message)
        expect(isinstance(line, str), f"to_line should return a string, but it returned {line!r}.")
        expect("\n" not in line[:-1], f"{line!r} takes more than one line.")
        expect(line.endswith("\n"), rf'{line!r} does not end with "\n", so a reader would wait for the rest.')
        try:
            expect(json.loads(line) == message, f"{line!r} does not say the same as {message}.")
        except ValueError:
            raise Wrong(f"{line!r} is not JSON, which has double quotes, true and null. Use json.dumps.") from None


@exercise(
    "0.2",
    hint='Look at the quotes around the distances. What does Python make of "1200" < "250"?',
    solution="""
    def nearest(line):
        hotels = json.loads(line)["result"]["hotels"]
        return min(hotels, key=lambda hotel: float(hotel["metres"]))["name"]
    """,
    mistake="""
    def nearest(line):
        hotels = json.loads(line)["result"]["hotels"]
        return max(hotels, key=lambda hotel: hotel["metres"])["name"]
    """,
)
def check_nearest(nearest: Callable[[str], Any]) -> None:
    for metres, wanted in [
        ({"Far Hotel": "1200", "Near Inn": "250"}, "Near Inn"),
        ({"Garden": "300", "Courtyard": "700"}, "Garden"),
        ({"Garden": "900", "Station": "80", "Courtyard": "1000"}, "Station"),
    ]:
        hotels = [{"name": name, "metres": distance} for name, distance in metres.items()]
        got = nearest(json.dumps({"result": {"hotels": hotels}}))
        expect(got == wanted, f"of {metres}, the nearest is {wanted!r}, but your code returned {got!r}.")
