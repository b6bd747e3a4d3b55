"""Where the `gradfuzz` command is."""

from __future__ import annotations

import os
from pathlib import Path


def find_command() -> Path:
    """`$GRADFUZZ` if it is set, else the one that a wheel carries, else the checkout's."""
    chosen = os.environ.get("GRADFUZZ")
    if chosen:
        if not Path(chosen).is_file():
            raise FileNotFoundError(f"GRADFUZZ is set to {chosen}, which is not a file")
        return Path(chosen).absolute()
    package = Path(__file__).resolve().parent
    places = [package / "_native/bin/gradfuzz", package.parents[1] / "build/bin/gradfuzz"]
    for place in places:
        if place.is_file():
            return place
    raise FileNotFoundError(
        f"the gradfuzz command is at neither {places[0]} nor {places[1]}; "
        "install the wheel, build the checkout with ./run, or set GRADFUZZ to its path"
    )
