import sys

from . import try_everything

try:
    sys.exit(0 if try_everything() else 1)
except KeyboardInterrupt:
    sys.exit(130)
