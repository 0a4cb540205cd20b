"""An MCP server that misbehaves on request: `python unruly.py [SCRIPT]` over stdio, or `Site()` over HTTP.

Its tools `act` and `peek` (read-only) run the Python in their `code` argument, so a test shows its own fault. The
code sees this module's names, the server `s` and the request's `id`; its last expression is the tool's text.
"""

import ast
import gzip  # noqa: F401 - these are for the tests' code
import json
import os
import queue
import signal  # noqa: F401
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SILENCE = object()


def packed(**fields):
    return json.dumps({"jsonrpc": "2.0", **fields}, ensure_ascii=False).encode()


def said(text):
    return {"content": [{"type": "text", "text": str(text)}]}


def child(**options):
    return subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"], **options).pid


class Unruly:
    def __init__(self):
        self.tools = [{"name": "act"}, {"name": "peek", "annotations": {"readOnlyHint": True}}]
        self.hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "unruly"}}
        self.methods = {"initialize": lambda _: self.hello, "tools/list": lambda _: {"tools": self.tools}}
        self.methods["ping"] = lambda _: {}
        self.heard, self.answers = [], queue.Queue()

    def count(self, method):
        return sum(message.get("method") == method for message in self.heard)

    def run(self, code, **names):
        names = globals() | {"s": self} | names
        *steps, last = ast.parse(code).body
        exec(ast.unparse(steps), names)
        return eval(ast.unparse(last), names) if isinstance(last, ast.Expr) else exec(ast.unparse(last), names)

    def hear(self, message, out, **names):
        def ask(method, **params):
            out(packed(id=f"q{time.time_ns()}", method=method, params=params))
            return json.dumps(self.answers.get())

        def tell(method, **params):
            out(packed(method=f"notifications/{method}", params=params))

        self.heard.append(message)
        method, number, params = message.get("method"), message.get("id"), message.get("params", {})
        if not method:
            self.answers.put(message)
        elif method == "tools/call":
            arguments = params["arguments"]
            value = self.run(arguments.get("code", "args"), id=number, args=arguments, ask=ask, tell=tell, **names)
            if value is not SILENCE:
                out(packed(id=number, result=value if isinstance(value, dict) and "code" in arguments else said(value)))
        elif method in self.methods:
            if (result := self.methods[method](params)) is not SILENCE:
                out(packed(id=number, result=result))
        elif number is not None:
            out(packed(id=number, error={"code": -32601, "message": "Method not found"}))


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status=200, body=b"", kind="application/json", **headers):
        """The body ends when the connection does, so more can be written after it."""
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Mcp-Session-Id": self.server.session, **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)
        self.replied = True
        return SILENCE

    def event(self, data):
        if not self.replied:
            self.reply(kind="text/event-stream")
        self.wfile.write(b"data: " + data + b"\r\n\r\n")

    def serve(self):
        site, self.replied = self.server, False
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        site.requests.append((self.command, self.path, self.headers))
        if site.gate(self):
            return
        if site.sse and self.command == "GET":
            self.reply(body=f"event: endpoint\ndata: {site.endpoint}\n\n".encode(), kind="text/event-stream")
            site.stream = stream = queue.Queue()
            while data := stream.get():
                self.event(data)
        elif site.sse and "/messages" in self.path:
            self.reply(202, Content_Length=0)
            threading.Thread(target=site.s.hear, args=[json.loads(body), site.stream.put], daemon=True).start()
        elif site.sse or self.command != "POST":
            self.reply(405)
        elif self.headers.get("Mcp-Session-Id", site.session) != site.session:
            self.reply(404)
        else:
            site.s.hear(json.loads(body), self.event, http=self)
            if not self.replied:
                self.reply(202)

    do_GET = do_POST = do_DELETE = serve


class Site(ThreadingHTTPServer):
    """`gate` sees each request first, and may reply in the server's place."""

    request_queue_size = 128

    def __init__(self, sse=False, port=0, gate=lambda http: None):
        super().__init__(("127.0.0.1", port), Handler)
        self.sse, self.gate, self.s, self.requests, self.stream = sse, gate, Unruly(), [], queue.Queue()
        self.session, self.endpoint = os.urandom(4).hex(), "/messages"
        self.url = f"http://127.0.0.1:{self.server_port}/mcp"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def handle_error(self, *_):
        pass  # clients hang up on it, and rightly

    def stop(self):
        self.shutdown()
        self.server_close()
        self.stream.put(None)


def write(data):
    with LOCK, suppress(OSError):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    return SILENCE


if __name__ == "__main__":
    LOCK, server = threading.Lock(), Unruly()
    server.threaded = True
    server.run(sys.argv[1] if sys.argv[1:] else "None")
    for line in sys.stdin.buffer:
        work = threading.Thread(target=server.hear, args=[json.loads(line), lambda m: write(m + b"\n")], daemon=True)
        work.start() if server.threaded else work.run()
