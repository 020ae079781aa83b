"""The `linnet` command, also as `python -m linnet`."""
import os
import signal
import sys

from linnet import _native


def main() -> int:
    # The command expects the signals of a plain process, which Python has changed.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    return _native.run_program([os.fsencode(argument) for argument in sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
