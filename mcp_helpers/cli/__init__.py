"""The `mcp-course` command. Each subcommand's module is imported only when it is used."""

import argparse
import io
import os
import sys
from importlib import import_module
from pathlib import Path

from ..errors import CourseError


def seconds(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be a number of seconds above 0")
    return float(text)


def parser() -> argparse.ArgumentParser:
    shared = argparse.ArgumentParser(add_help=False)
    shared.add_argument("--config", metavar="FILE", help="servers to use in place of the course's four")
    shared.add_argument("--model", metavar="PROVIDER[:NAME]", help="by default COURSE_MODEL, or the practice model")
    shared.add_argument("--base-url", metavar="URL", help="the model's endpoint")
    shared.add_argument("--timeout", metavar="SECONDS", type=seconds, help="for a server's start and for each call")
    talking = argparse.ArgumentParser(add_help=False, parents=[shared])
    talking.add_argument("--yes", action="store_true", help="approve every call")
    talking.add_argument("--all-tools", action="store_true", help="offer the model every tool, not the default set")

    top = argparse.ArgumentParser(prog="mcp-course", description="A Jupyter course on the Model Context Protocol.")
    add = top.add_subparsers(dest="command", required=True).add_parser
    lab = add("lab", help="open the course in JupyterLab; other options go to Jupyter", allow_abbrev=False)
    lab.add_argument("folder", nargs="?", type=Path, metavar="DIR", help="copy the course here first")
    add("ask", parents=[talking], help="run one query and save its report").add_argument("query", nargs="+")
    chat = add("chat", parents=[talking], help="hold a conversation until `quit`")
    chat.add_argument("servers", nargs="*", metavar="SCRIPT", help="a .py or .js server, a URL, or a server's name")
    add("doctor", parents=[shared], help="check Python, Node, the browser, each server and the model")
    web = add("web", parents=[shared], help="serve the agent panel as a web page")
    web.add_argument("servers", nargs="*", metavar="SERVER", help="names, scripts or URLs; by default rpa")
    web.add_argument("--port", type=int, default=0, help="by default a free one")
    web.add_argument("--no-browser", action="store_true", help="only print the address")
    return top


def main() -> int:
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="replace")
    if os.name == "nt":
        os.system("")  # makes an older Windows console understand colours
    options, rest = parser().parse_known_args()
    try:
        if options.command == "lab":
            return import_module(".lab", __name__).lab(options.folder, rest)
        parser().parse_args()  # only lab takes options that are not ours
        module = "talk" if options.command in ("ask", "chat") else options.command
        return getattr(import_module(f".{module}", __name__), options.command)(options)
    except CourseError as error:
        from ..people import printable

        print(printable(str(error)), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
