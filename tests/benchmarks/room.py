"""Have several learners run lesson 08 at once on a running JupyterHub, and report memory and time for each.

    python tests/benchmarks/room.py HUB_URL ACCOUNTS

Run it as root on the hub's machine. ACCOUNTS has one NAME:PASSWORD a line, as for chpasswd. Use spare accounts: this
writes to their workspaces and stops their servers. It fails if a cell fails or one learner gets anything of another's.
"""

import argparse
import json
import os
import re
import threading
import time
import uuid
from ast import literal_eval
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import psutil
import websocket

LESSON = "notebooks/08_four_server_agent.ipynb"
# Everyone's lesson gives the same hotels, so each also leaves their name in a tab and in a file.
SIGN = """
import getpass, os
me = getpass.getuser()
await servers.call("evaluate_script", {"pageId": opened[0], "function": f"() => document.title = 'signed-{me}'"})
await servers.call("write_file", {"path": f"signed-{me}", "content": me})
"""
LOOK = """
seen = dict(ok=run.ok, tabs=list((await tabs()).values()), opened=len(opened), report=str(report),
            files=(await servers.call("list_directory", {"path": "."})).text)
"""


class Learner:
    def __init__(self, hub: str, name: str, password: str) -> None:
        self.name = name
        self.http = httpx.Client(base_url=hub, timeout=300, trust_env=False)
        self.account = f"/hub/api/users/{name}"
        self.socket = None
        self.http.get("/hub/login")
        form = {"username": name, "password": password, "_xsrf": self.http.cookies["_xsrf"]}
        assert self.http.post("/hub/login", data=form).is_redirect, f"{name} cannot sign in"
        self.http.get("/hub/home")  # signing in changes the XSRF cookie
        xsrf = {"X-XSRFToken": self.http.cookies["_xsrf"]}
        self.token = self.ask("POST", f"{self.account}/tokens", json={"expires_in": 3600}, headers=xsrf)["token"]
        self.http.cookies.clear()
        self.http.headers["Authorization"] = f"token {self.token}"

    def ask(self, method: str, path: str, **options: object) -> dict:
        reply = self.http.request(method, path, **options).raise_for_status()
        return reply.json() if reply.content else {}

    def start(self) -> None:
        began = time.monotonic()
        self.ask("POST", f"{self.account}/server")
        while not (account := self.ask("GET", self.account))["server"]:
            assert account["pending"], f"{self.name}'s server did not start: see the hub's log"
            time.sleep(0.5)
        self.start_seconds = time.monotonic() - began

    def execute(self, code: str, expression: str = "None") -> object:
        """Run `code` in the kernel, and return the value that `expression` then has."""
        header = {"msg_id": uuid.uuid4().hex, "msg_type": "execute_request", "session": self.name, "version": "5.3"}
        content = {"code": code, "silent": False, "allow_stdin": False, "user_expressions": {"value": expression}}
        request = {"channel": "shell", "header": header, "parent_header": {}, "metadata": {}, "content": content}
        url = f"ws{str(self.http.base_url.join(self.kernel))[4:]}/channels"
        self.socket = self.socket or websocket.create_connection(
            url, header={"Authorization": f"token {self.token}"}, timeout=300, http_no_proxy=["*"]
        )
        self.socket.send(json.dumps(request))
        while (message := json.loads(self.socket.recv()))["msg_type"] != "execute_reply":
            pass
        reply = message["content"]
        assert reply["status"] == "ok", f"{self.name}: {reply.get('ename')}: {reply.get('evalue')}\n{code}"
        return literal_eval(reply["user_expressions"]["value"]["data"]["text/plain"])

    def take_lesson(self) -> None:
        began, api = time.monotonic(), f"/user/{self.name}/api"
        cells = self.ask("GET", f"{api}/contents/{LESSON}")["content"]["cells"]
        session = {"path": LESSON, "type": "notebook", "kernel": {"name": "python3"}}
        self.kernel = f"{api}/kernels/{self.ask('POST', f'{api}/sessions', json=session)['kernel']['id']}"
        for cell in cells:
            if cell["cell_type"] == "code":
                self.execute(cell["source"])
        self.lesson_seconds = time.monotonic() - began
        self.execute(SIGN)

    def check(self, others: list["Learner"]) -> None:
        seen = self.execute(LOOK, "seen")
        assert seen["ok"] and seen["opened"] == 3, seen
        for place in ("tabs", "files"):
            assert set(re.findall(r"signed-([\w.-]+)", str(seen[place]))) == {self.name}, seen
        assert Path(seen["report"]).owner() == self.name, seen
        ports = {int(port) for port in re.findall(r"127\.0\.0\.1:(\d+)", str(seen["tabs"]))}
        listeners = [c.pid for c in psutil.net_connections() if c.status == "LISTEN" and c.laddr.port in ports]
        assert [psutil.Process(pid).username() for pid in listeners] == [self.name], "photos from another's map"
        for other in others:
            assert self.http.get(f"/user/{other.name}/api/contents").status_code == 403
            assert not self.execute("", f"os.access(os.path.expanduser('~{other.name}/mcp-course'), os.R_OK)")

    def close(self) -> None:
        if self.socket:
            self.socket.close()
        self.http.delete(f"{self.account}/server")


def watch_memory(names: set[str], peaks: Counter, stop: threading.Event) -> None:
    """PSS splits a shared page among its users, so the figures add up to what the machine needs."""
    while not stop.wait(1):
        now = Counter()
        for process in psutil.process_iter(["username"]):
            if (name := process.info["username"]) in names:
                with suppress(psutil.Error):
                    now[name] += process.memory_full_info().pss
        now["all"] = now.total()
        peaks |= now


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hub")
    parser.add_argument("accounts", type=Path)
    options = parser.parse_args()
    accounts = [line.split(":", 1) for line in options.accounts.read_text(encoding="utf-8").splitlines() if line]
    room = [Learner(options.hub, *account) for account in accounts]
    print(f"{len(room)} learners, {os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f} before the start")
    peaks, stop = Counter(), threading.Event()
    threading.Thread(target=watch_memory, args=({one.name for one in room}, peaks, stop), daemon=True).start()
    with ExitStack() as stack, ThreadPoolExecutor(len(room)) as pool:
        for learner in room:
            stack.enter_context(closing(learner))
        list(pool.map(Learner.start, room))
        list(pool.map(Learner.take_lesson, room))
        for learner in room:
            learner.check([other for other in room if other is not learner])
        time.sleep(2)  # one more sample, with every tab open
        stop.set()
    print("| Learner | Server start | Lesson 08 | Peak PSS |\n|---|---|---|---|")
    for one in room:
        print(
            f"| {one.name} | {one.start_seconds:.0f} s | {one.lesson_seconds:.0f} s | {peaks[one.name] / 1e6:.0f} MB |"
        )
    print(f"Peak for all: {peaks['all'] / 1e6:.0f} MB. Each had only their own tabs, files, report and map.")


if __name__ == "__main__":
    main()
