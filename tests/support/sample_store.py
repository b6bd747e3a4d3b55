"""A store of real nights, for the tests of the report's files and of its pages."""

from __future__ import annotations

import json
import subprocess

from proxy import proxy

HOSTILE = (
    "=1+1 </script><script>window.owned=1</script><img src=x onerror=window.owned=1> "
    '<!-- ]]> & "q", `tick` | [a](b) \x1b \uffff'
)
NOTE = "<b>reported</b>"
LINK = "https://example.org/bugs/1"

_ERROR = {"status": "error", "message": HOSTILE}
RAISE = (
    f"text = json.dumps({_ERROR!r}).encode(); "
    "reply = b'GFZ1' + struct.pack('<II', len(text), 0) + text"
)


def play(gradfuzz, folder):
    """Returns the store. After it, each of four engines has a finding in another state."""
    store = folder / "store"
    native = gradfuzz.with_name("gradfuzz-native-worker")
    raising = proxy(gradfuzz, folder / "raising-worker", RAISE)

    def command(*arguments, status=0):
        done = subprocess.run([gradfuzz, *arguments, "--out", store, "--json"], capture_output=True)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    def night(engine, label, ops, *more, cases=200, status=0):
        worker = raising if engine == "raising" else native
        chosen = ["--engine", engine, "--worker", worker, "--ops", ops, "--night", label]
        budget = ["--cases", str(cases), "--seed", "1", "--jobs", "1"]
        return command("fuzz", *chosen, *budget, *more, status=status)

    roll = ["--fault", "roll-same-direction"]
    night("relapsed", "mon", "roll,abs,relu", *roll, status=1)
    # Few cases land on a kink.
    night("relapsed", "tue", "abs", "--statements", "1", cases=2500)
    night("relapsed", "wed", "roll,abs,relu", *roll, status=1)

    night("mended", "mon", "roll,cos", *roll, status=1)
    night("mended", "tue", "roll,cos", "--shard", "0/2", cases=20)

    tanh = ["--fault", "float32-gradient-off", "--dtype", "f32"]
    first = night("steady", "mon", "tanh", *tanh, status=1)["findings"][0]
    night("steady", "tue", "tanh", *tanh)
    command("findings", "mark", first["id"], "--accepted", "--note", NOTE, "--link", LINK)

    night("raising", "wed", "erf,cos", "--statements", "1", cases=12, status=1)
    command("report")
    return store
