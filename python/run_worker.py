"""Starts a gradfuzz worker in this interpreter, with nothing installed in it."""

import os
import sys

if __name__ == "__main__":
    if sys.version_info < (3, 8):  # noqa: UP036
        sys.exit("gradfuzz needs Python 3.8 or later; name one with --python")
    # Python leaves the script's folder off the path under -I and PYTHONSAFEPATH.
    sys.path.insert(0, os.path.dirname(os.path.realpath(__file__)))
    from gradfuzz.worker.server import main

    sys.exit(main())
