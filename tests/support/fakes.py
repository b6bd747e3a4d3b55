"""Programs that stand in for those which the project's scripts call."""

from __future__ import annotations

import os
import shlex
import subprocess


class Fakes:
    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def add(self, name, script=""):
        """The program notes its arguments for `calls`, and then runs the script."""
        log = shlex.quote(str(self.folder / f"{name}.calls"))
        program = self.folder / name
        program.write_text(f'#!/bin/bash\necho "$*" >>{log}\n{script}\n')
        program.chmod(0o755)
        return program

    def calls(self, name):
        log = self.folder / f"{name}.calls"
        return log.read_text().splitlines() if log.exists() else []

    def run(self, *command, status=0, **variables):
        """Nothing else of our environment is passed on, as the scripts have variables."""
        path = f"{self.folder}{os.pathsep}{os.defpath}"
        done = subprocess.run(
            command, env={"PATH": path, **variables}, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done
