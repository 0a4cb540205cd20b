"""`mcp-course doctor`."""

import asyncio
import logging
from argparse import Namespace

from ..checks import check_all
from ..servers import connect, log
from ..views.terminal import GREEN, RED, say


def doctor(options: Namespace) -> int:
    async def report() -> int:
        failed = False
        plan = connect(config=options.config, timeout=options.timeout)
        async for check in check_all(plan, options.model, options.base_url):
            say(repr(check), GREEN if check.ok else RED)
            failed |= not check.ok
        return int(failed)

    log.setLevel(logging.ERROR)  # each failure is printed once, above
    return asyncio.run(report())
