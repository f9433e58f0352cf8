"""The `hitforge` command."""

import signal
import sys

from hitforge import _native


def main() -> int:
    """Run the command line, and return its exit status."""
    # The command handles Ctrl-C itself. Python's handler would only note it until the command is over.
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["hitforge", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
