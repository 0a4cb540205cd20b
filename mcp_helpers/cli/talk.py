"""`mcp-course ask` and `mcp-course chat`."""

import gc
import logging
import signal
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ..agent import SYSTEM, Agent
from ..background import Job
from ..connections.chrome import shows_window
from ..errors import CourseError
from ..providers import chat_model
from ..record import Run
from ..servers import connect, log
from ..views.terminal import DIM, RED, YELLOW, say, show

# What a real model needs to be told for the hotel task, on the course's own servers.
HABITS = " Map searches are unsorted: measure before you rank. When you open photos, also write a Markdown table file."


@contextmanager
def agent_for(options: Namespace, *names: str) -> Iterator[Agent]:
    log.setLevel(logging.ERROR)  # the status lines below say the same
    gc.disable()  # the imports make only objects that stay, and collecting would slow them by a fifth
    plan = connect(
        *names, config=options.config, timeout=options.timeout, approve=options.yes or None, all_tools=options.all_tools
    )
    starting = Job(plan.start())
    try:
        model = chat_model(options.model, base_url=options.base_url)  # LangChain is imported while the servers start
    except BaseException:
        starting.cancel()
        with suppress(BaseException):
            starting.wait()
        raise
    servers = starting.wait()
    gc.freeze()
    gc.enable()
    try:
        say(f"Model: {model}", DIM)
        for server in servers:
            say(servers.status(server), YELLOW if server.error else DIM)
        yield Agent(model, servers, SYSTEM if names or options.config else SYSTEM + HABITS)
    finally:
        Job(servers.close()).wait()


def answer(agent: Agent, query: str) -> Run:
    """Follow up the agent's last run, and save, also when the run is stopped."""
    earlier, after = len(agent.runs), agent.runs[-1] if agent.runs else None
    try:
        return Job(agent.run(query, after=after, on_event=show)).wait()
    finally:
        for run in agent.runs[earlier:]:
            say(f"Report: {run.save()}")


def ask(options: Namespace) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so `kill` too leaves a report
    with agent_for(options) as agent:
        run = answer(agent, " ".join(options.query))
        used = {call.server for call in run.calls}
        if sys.stdin.isatty() and sys.stdout.isatty() and any(shows_window(s) for s in agent.servers if s.name in used):
            with suppress(EOFError, KeyboardInterrupt):
                input("Press Enter to close the browser. ")
        return 0 if run.ok else 1


def chat(options: Namespace) -> int:
    with agent_for(options, *options.servers) as agent, suppress(EOFError):
        say("Type a query, `new` to forget the conversation, or `quit`.")
        while (query := input("\n> ").lstrip("\ufeff").strip()).lower() not in ("quit", "exit", "退出"):
            try:
                if query.lower() == "new":
                    agent.runs.clear()
                elif query:
                    answer(agent, query)
            except (CourseError, KeyboardInterrupt) as error:  # this query ends, and the conversation goes on
                say(str(error), RED)
    return 0
