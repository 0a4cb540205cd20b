"""One installer at a time. Only the standard library is used, since run.py loads this before any package exists."""

import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path


@contextmanager
def locked(file: Path) -> Iterator[None]:
    """SQLite's lock works on every system, between threads too, and ends with its process however that ends."""
    import sqlite3

    file.open("ab").close()  # a folder that cannot be written fails here, as an OSError
    waiting = False
    with closing(sqlite3.connect(file, timeout=0.2)) as database:
        while True:
            try:
                database.execute("BEGIN EXCLUSIVE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise OSError(f"cannot lock {file}: {error}") from None
                if not waiting:
                    print("Waiting for another set-up to finish ...", file=sys.stderr, flush=True)
                waiting = True
        yield
