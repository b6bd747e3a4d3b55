"""Scripts that the tests give the command as its worker."""

from __future__ import annotations

import sys

HAS_ERF = """b'"erf"' in request"""
_PROXY = """#!{python}
# Stands between gradfuzz and the native worker, and misbehaves on some requests.
import json, os, socket, struct, subprocess, sys, time

outer = socket.socket(fileno=os.dup(3)).makefile("rwb")
ours, theirs = socket.socketpair()
os.dup2(theirs.fileno(), 3)
subprocess.Popen([{worker!r}], pass_fds=[3])
os.close(3)
inner = ours.makefile("rwb")

def read(stream):
    head = stream.read(12) or sys.exit()
    _, text, doubles = struct.unpack("<4sII", head)
    return head + stream.read(text + 8 * doubles)

def write(stream, data):
    stream.write(data)
    stream.flush()

while True:
    request = read(outer)
    {before}
    write(inner, request)
    reply = read(inner)
    {after}
    print("chatter on standard output", flush=True)
    if b'"type":"run"' in request and {when}:
        {misbehaviour}
    write(outer, reply)
"""


def script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


def proxy(gradfuzz, path, misbehaviour="pass", when=HAS_ERF, before="pass", after="pass"):
    """Each part is a line of Python that sees `request`, and all but `before` also see `reply`.

    `misbehaviour` runs on the cases for which `when` holds, and the other two on every request.
    """
    parts = {"misbehaviour": misbehaviour, "when": when, "before": before, "after": after}
    native = str(gradfuzz.with_name("gradfuzz-native-worker"))
    return script(path, _PROXY.format(python=sys.executable, worker=native, **parts))
