"""What every rule of the practice model works with: one query, the tools on offer and the results so far.

A rule is a generator. It yields one turn's calls, receives their results, and says its answer line by line. Nothing
is stored between requests: `Chat.play` runs the rule again from the start, feeding it the results in the history.
"""

import contextlib
import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Generator
from typing import Any

Json = dict[str, Any]
Call = tuple[str, Json]  # a tool's name and its arguments
Turn = tuple[str, list[Call]]  # a sentence and the calls that go with it
Plan = Generator[Turn, list[str], Any]

HAN = "[\u4e00-\u9fff]"
# An English query may hold a Chinese name, and is known by one of these words before it.
ENGLISH = r"(?i)[^\u4e00-\u9fff]*?\b(?:to|is|for|with|from|near|nearest|around|find|ask|write|read|open|summar\w+) "
WORDS = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
WORDS += " seventeen eighteen nineteen twenty"
DIGITS, UNITS = "零一二三四五六七八九", {"十": 10, "百": 100, "千": 1000}
NUMBER = (
    r"(?:(?<![\d.])-?\d{1,15}(?:,\d{3})*(?:\.\d+)?(?!\d)"
    rf"|\b(?:{WORDS.replace(' ', '|')})\b|[{DIGITS}两十百千]{{1,8}})"
)
# A tool message has no error flag, so a failure is known by how servers and agent loops word it.
FAILURE = r"\W*(?:error\b|(?:\w+ ){0,2}\w*error(?: -?\d+)?:|unknown tool|access denied|(?-i:E[A-Z]{4,}):|错误)"


class Stop(Exception):
    """A rule can go no further. The message ends its answer."""


def number(text: str) -> float:
    """The value of anything that NUMBER matches."""
    if text.lower() in WORDS.split():
        return WORDS.split().index(text.lower())
    if not re.match(HAN, text):
        return (float if "." in text else int)(text.replace(",", ""))
    text = re.sub("([百千]).$", lambda end: end[0] + {"百": "十", "千": "百"}[end[1]], text)  # 一百五 is 150
    total = digit = 0
    for char in text.replace("两", "二"):
        if char in UNITS:
            total, digit = total + (digit or 1) * UNITS[char], 0
        else:
            digit = digit * 10 + DIGITS.index(char)
    return total + digit


def failed(result: str) -> bool:
    return bool(re.match(FAILURE, result[:200], re.I))


def plain(text: object) -> str:
    """Text on one line that Markdown shows as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(str(text).split()))


def quote(text: str, limit: int = 1500) -> str:
    """The start of a text as a Markdown code block."""
    text = text[:limit].strip() + (" ..." if len(text) > limit else "")
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"\n{fence}\n{text}\n{fence}"


def table(header: list[str], rows: list[list[Any]]) -> str:
    return "\n".join(f"| {' | '.join(map(plain, row))} |" for row in [header, ["---"] * len(header), *rows])


def text_of(message: Json) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


class Chat:
    """One user message and what followed it. `memory` is what the earlier ones left for follow-ups."""

    def __init__(self, messages: list[Json], tools: list[Json], memory: Json) -> None:
        self.query = text_of(messages[0]).strip()
        self.memory = memory
        self.chinese = bool(re.search(HAN, self.query)) and not re.match(ENGLISH, self.query)
        self.offered = {tool["function"]["name"]: tool["function"] for tool in tools}
        self.tools = dict(self.offered)
        self.lines: list[str] = []
        self.source = ""  # what the practice map says of itself
        self.results: list[str] = []
        self.unread: dict[str, deque[str]] = defaultdict(deque)
        calls: Json = {}
        for message in messages:
            calls.update({call["id"]: call["function"] for call in message.get("tool_calls") or []})
            if message["role"] == "tool":
                self.remember(calls[message["tool_call_id"]], text_of(message))

    def remember(self, function: Json, result: str) -> None:
        self.results.append(result)
        with contextlib.suppress(ValueError, TypeError):  # a call with broken arguments was none of ours
            name, arguments = function["name"], dict(json.loads(function["arguments"]))
            self.unread[json.dumps((name, arguments), sort_keys=True)].append(result)
            # A tool that has since been withdrawn is known by this call, so that its result can still be read.
            schema = {"properties": arguments, "required": list(arguments)}
            self.tools.setdefault(name, {"parameters": schema, "description": f"{arguments.get('uri')}: "})

    def play(self, rule: Callable[["Chat"], Plan]) -> Turn | None:
        """Run a rule up to its first calls that have no result yet. None means that it has finished."""
        plan = rule(self)
        try:
            sentence, calls = next(plan)
            while True:
                queues = [self.unread[json.dumps(call, sort_keys=True)] for call in calls]
                results = [queue.popleft() if queue else None for queue in queues]
                if waiting := [call for call, result in zip(calls, results, strict=True) if result is None]:
                    for name, _ in waiting:
                        if name in self.tools and name not in self.offered:
                            raise self.lacks(name)
                    return sentence, waiting
                sentence, calls = plan.send([result or "" for result in results])
        except StopIteration:
            return None
        except Stop as stop:
            self.lines.append(str(stop))
            return None

    def match(self, *patterns: str) -> re.Match[str] | None:
        """The first of the patterns that occurs in the query."""
        return next(filter(None, (re.search(pattern, self.query, re.I | re.S) for pattern in patterns)), None)

    def pick(self, english: str, chinese: str) -> str:
        return chinese if self.chinese else english

    def say(self, english: str, chinese: str, then: str = "") -> None:
        self.lines.append(self.pick(english, chinese) + then)

    def credit(self) -> str:
        """A closing paragraph that names the map, if it named itself."""
        return f"\n\n{self.pick('Map data: ', '地图数据：')}{plain(self.source)}" if self.source else ""

    def find(self, *names: str) -> str | None:
        """The full name of the first of these tools on offer, which may carry a server's prefix."""
        patterns = [f"{prefix}{re.escape(name)}" for prefix in ("", ".+__", ".+_") for name in names]
        return next((tool for pattern in patterns for tool in self.tools if re.fullmatch(pattern, tool)), None)

    def need(self, *names: str) -> str:
        if tool := self.find(*names):
            return tool
        raise self.lacks(*names)

    def lacks(self, *names: str) -> Stop:
        listed = " / ".join(f"`{name}`" for name in names)
        return Stop(
            self.pick(
                f"I need the tool {listed}, which this request does not offer.",
                f"我需要工具 {listed}，但这次请求没有提供。",
            )
        )

    def schema(self, tool: str, part: str) -> list[str]:
        """The names of a tool's "properties", or of those "required"."""
        return list((self.tools[tool].get("parameters") or {}).get(part) or [])

    def fault(self, tool: str, result: str) -> str:
        return self.pick(f"`{tool}` did not give what I needed:", f"`{tool}` 没有给出我需要的结果：") + quote(result)

    def report(self, sentence: str, calls: list[Call]) -> Plan:
        """Make some calls in one turn and quote what each gave."""
        results = yield sentence, calls
        for (tool, _), result in zip(calls, results, strict=True):
            if failed(result):
                self.say(f"`{tool}` failed:", f"`{tool}` 出错了：", quote(result))
            else:
                self.say(f"`{tool}` returned:", f"`{tool}` 返回：", quote(result))
