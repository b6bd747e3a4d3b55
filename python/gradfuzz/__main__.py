"""The `gradfuzz` command of the wheel, and `python -m gradfuzz`."""

from __future__ import annotations

import os
import signal
import sys
from pathlib import Path

from .command import find_command


def main() -> int:
    # GRADFUZZ may name this very script, which would then start itself for ever.
    if Path(os.environ.get("GRADFUZZ", "")).resolve() == Path(sys.argv[0]).resolve():
        os.environ.pop("GRADFUZZ", None)
    os.environ.setdefault("GRADFUZZ_PYTHON", sys.executable)
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        command = find_command()
        os.execv(command, [str(command), *sys.argv[1:]])
    except OSError as error:
        print(f"gradfuzz: {error}", file=sys.stderr)
        return 3


if __name__ == "__main__":
    sys.exit(main())
