"""The record of a run: plain data, from which every view is drawn."""

import copy
import json
import time
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from .errors import CourseError, describe
from .redaction import redact
from .results import Result, failure, normalise
from .settings import read_text

FORMAT = 1
Message = dict[str, Any]
UNFINISHED = "The run ended before this call did. It may have had an effect."


@dataclass
class Call:
    id: str
    name: str
    arguments: Any  # a dict, or the model's text if that is not a JSON object
    server: str = ""
    started: float = 0  # like every start, in seconds since the epoch
    seconds: float | None = None  # None while it runs
    progress: Message = field(default_factory=dict)
    raw: Message = field(default_factory=lambda: failure(UNFINISHED), repr=False)
    given: str = UNFINISHED  # what the model was told
    wire: list[Message] = field(default_factory=list, repr=False)

    @cached_property
    def result(self) -> Result:
        return normalise(self.raw)

    def finish(self, raw: Message) -> None:
        self.raw = redact(raw)
        self.result = normalise(self.raw)
        self.given, self.seconds = self.result.for_model(), time.time() - self.started


@dataclass
class Iteration:
    """One request to the model, its reply, and the calls that the reply asked for."""

    number: int
    tool_set: int = 0  # a place in Run.tool_sets
    started: float = field(default_factory=time.time)
    seconds: float | None = None  # the model's part
    reply: Message = field(default_factory=lambda: {"role": "assistant", "content": ""})
    finish_reason: str = ""  # empty until the reply is whole
    usage: Message = field(default_factory=dict)
    bytes_sent: int = 0
    calls: list[Call] = field(default_factory=list)
    settings: Message = field(default_factory=dict, repr=False)  # its own, since another model may resume the run

    @property
    def text(self) -> str:
        return str(self.reply.get("content") or "")

    @property
    def reasoning(self) -> str:
        return str(self.reply.get("reasoning_content") or self.reply.get("reasoning") or "")

    @property
    def tokens(self) -> int:
        return int(self.usage.get("total_tokens") or 0)

    @property
    def messages(self) -> list[Message]:
        """What it adds to the conversation. Every call has an answer, however the run ended."""
        answers = [{"role": "tool", "tool_call_id": call.id, "content": call.given} for call in self.calls]
        return [self.reply, *answers] if self.finish_reason and (self.text or self.calls) else []


@dataclass(repr=False)
class Run:
    query: str
    model: str = ""
    settings: Message = field(default_factory=dict)  # of the latest request, besides messages and tools
    opening: list[Message] = field(default_factory=list)  # system prompt, earlier conversation and query
    tool_sets: list[list[Message]] = field(default_factory=list)
    iterations: list[Iteration] = field(default_factory=list)
    status: str = "running"  # then "answered", "limit", "cut off", "stopped" or "failed"
    error: str = ""
    practice: list[str] = field(default_factory=list)  # the stand-ins that took part
    warnings: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.time)
    seconds: float = 0

    @property
    def ok(self) -> bool:
        return self.status == "answered"

    @property
    def answer(self) -> str:
        """Empty unless it is complete."""
        return self.iterations[-1].text if self.ok and self.iterations else ""

    @property
    def calls(self) -> list[Call]:
        return [call for step in self.iterations for call in step.calls]

    @property
    def tokens(self) -> int:
        return sum(step.tokens for step in self.iterations)

    @property
    def messages(self) -> list[Message]:
        return self.messages_before(len(self.iterations) + 1)

    def messages_before(self, number: int) -> list[Message]:
        return [*self.opening, *(message for step in self.iterations[: number - 1] for message in step.messages)]

    def iteration(self, number: int) -> Iteration:
        if not 1 <= number <= len(self.iterations):
            raise CourseError(f"This run has iterations 1 to {len(self.iterations)}, and no {number}.")
        return self.iterations[number - 1]

    def request(self, number: int) -> Message:
        """The exact body of that iteration's request. Each message is stored once, and this puts them together."""
        step = self.iteration(number)
        tools = {"tools": self.tool_sets[step.tool_set]} if self.tool_sets[step.tool_set] else {}
        return (step.settings or self.settings) | {"messages": self.messages_before(number)} | tools

    def fork(self, number: int, edits: dict[int, str] | None = None) -> "Run":
        """A copy that ends just before that iteration, for `Agent.resume`. `edits` rewrite its messages by index."""
        self.iteration(number)
        kept = self.iterations[: number - 1]
        fork = copy.deepcopy(replace(self, iterations=kept, status="stopped", error="", started=time.time(), seconds=0))
        fork.warnings.append(f"Forked at iteration {number}. The calls before it were not run again.")
        # A tool message is made from its call, so its edit goes there.
        places: list[Any] = fork.opening + [
            place for step in fork.iterations if step.messages for place in (step.reply, *step.calls)
        ]
        for index, text in redact(edits or {}).items():
            if index not in range(-len(places), len(places)) or not isinstance(text, str):
                raise CourseError(f"Give edits as {{index: text}}. That request has messages 0 to {len(places) - 1}.")
            if isinstance(places[index], Call):
                places[index].given = text or "(no output)"
            else:
                places[index]["content"] = text
        fork.query = fork.opening[-1]["content"]
        return fork

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **redact(asdict(self))}, ensure_ascii=False, indent=1)

    @classmethod
    def load(cls, path: str | Path) -> "Run":
        """Bring back a saved run, given its report or its JSON."""
        from pydantic import TypeAdapter

        file = Path(path).expanduser()
        file = file if file.suffix.lower() == ".json" else file.parent / f"{file.stem}.json"
        try:
            data = json.loads(read_text(file))
            if data["format"] > FORMAT:
                raise CourseError(f"{file} is from a newer release of the course. Update to read it.")
            return TypeAdapter(cls).validate_python(data)
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            why = " ".join(describe(error).splitlines()[:2])
            raise CourseError(f"{file} is not a whole saved run ({why}). Use a file that run.save() wrote.") from None

    def save(self, folder: str | Path | None = None) -> Path:
        """Write a Markdown report, the same as a web page, and JSON for `Run.load`. Returns the report's path."""
        from .views.saving import save

        return save(self, folder)

    def __repr__(self) -> str:
        from .views.words import summary

        return f"{summary(self)}\n{self.answer or self.error}"

    def _repr_html_(self) -> str:
        from .views.page import view

        return str(view(self, detail=False))
