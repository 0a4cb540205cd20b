"""Checks, hints and solutions for the lessons' exercises. Exercise "3.2" is in lesson03.py."""

import inspect
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from mcp_helpers.errors import CourseError, cause, describe

SOLVED, NOT_YET = "Solved.", "Not yet:"


class Wrong(Exception):
    """What is still wrong, in words for the learner."""


@dataclass
class Exercise:
    checker: Callable[..., Any]
    hint: str
    solution: str  # a whole cell, to put in place of the starter
    mistake: str  # a plausible wrong cell, which the tests make sure is rejected


_all: dict[str, Exercise] = {}


def exercise(number: str, *, hint: str, solution: str, mistake: str) -> Callable[[Callable[..., Any]], None]:
    def register(checker: Callable[..., Any]) -> None:
        _all[number] = Exercise(checker, *(textwrap.dedent(text).strip() for text in (hint, solution, mistake)))

    return register


def expect(condition: object, otherwise: str) -> None:
    if not condition:
        raise Wrong(otherwise)


def find(number: str) -> Exercise:
    try:
        import_module(f".lesson{int(str(number).partition('.')[0]):02}", __name__)
        return _all[str(number)]
    except (KeyError, ValueError, ModuleNotFoundError):
        raise CourseError(f'There is no exercise {number}. Write its number as in hint("1.2").') from None


def complain(error: Exception) -> None:
    inner = cause(error)
    print(NOT_YET, inner if isinstance(inner, Wrong | CourseError) else f"your code raised {describe(inner)}")


@dataclass
class Later:
    """A check that runs when it is awaited."""

    checking: Callable[[], Any]

    def __repr__(self) -> str:
        return "This check needs await in front of it."

    def __await__(self) -> Any:
        try:
            yield from self.checking().__await__()
            print(SOLVED)
        except Exception as error:
            complain(error)


def check(number: str, *answers: Any) -> Any:
    """Say what is still wrong. It never raises, so Run All goes on. A check that talks to a server needs `await`."""
    checker = find(number).checker
    if inspect.iscoroutinefunction(checker):
        return Later(lambda: checker(*answers))
    try:
        checker(*answers)
        print(SOLVED)
    except Exception as error:
        complain(error)


def hint(number: str) -> None:
    print(find(number).hint)


def solution(number: str) -> None:
    print(find(number).solution)
