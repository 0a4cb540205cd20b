"""Live servers: their processes, deadlines, logs and wire traffic. No other part of the package opens one."""

from .connection import Connection
from .questions import Answers
from .session import Trace, trace

__all__ = ["Answers", "Connection", "Trace", "trace"]
