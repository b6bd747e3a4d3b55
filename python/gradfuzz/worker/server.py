"""Serves the requests of docs/reference/worker-protocol.md."""

from __future__ import annotations

import gc
import json
import resource
import socket
import sys
from typing import TYPE_CHECKING, Any

from .. import engines
from ..adapter import Adapter, UnavailableError, WrongOptionError
from ..case import read_case
from ..reproducer.claim import read_claim
from . import channel
from .channel import Answer, serve
from .fork_server import ForkServer

if TYPE_CHECKING:
    from .plugin_host import PluginHost

PROTOCOL = 1
CHANNEL = 3


def _peak_memory() -> int:
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


class Worker:
    def __init__(self, most_growth: int = 1 << 30) -> None:
        """Compilers keep what they make, so it asks to be replaced after `most_growth` bytes."""
        self._adapter: Adapter | None = None
        self._plugin: PluginHost | None = None
        self._most_growth = most_growth
        self._first_memory: int | None = None

    def answer(self, frame: channel.Frame) -> Answer:
        try:
            return self._serve(bytes(frame.text), memoryview(frame.blob))
        except UnavailableError as error:
            return {"failure": str(error), "wrong_option": isinstance(error, WrongOptionError)}, b""
        except Exception as error:
            return {"failure": f"cannot serve the request: {type(error).__name__}: {error}"}, b""

    def may_fork(self) -> bool:
        # CUDA does not survive a fork.
        adapter = self._adapter
        return adapter is not None and adapter.may_fork and not adapter.device.startswith("cuda")

    def prepare_to_fork(self) -> None:
        if self._adapter is not None:
            self._adapter.prepare_to_fork()
            gc.freeze()

    def _has_outgrown(self) -> bool:
        self._first_memory = self._first_memory or _peak_memory()
        return _peak_memory() - self._first_memory > self._most_growth

    def _serve(self, text: bytes, blob: memoryview) -> Answer:
        request = json.loads(text)
        kind = request["type"]
        if kind == "hello":
            return self._greet(request), b""
        if self._adapter is None:
            raise UnavailableError("the first request must be a hello")
        if kind in ("run", "run-large", "probe"):
            case = read_case(request["case"], blob, text)
            self._adapter.use_threads(case.threads)
            adapter = self._adapter.for_case(case)
            run = adapter.probe if kind == "probe" else adapter.run
            reply = self._plugin.run(case, run) if self._plugin else run(case)
            if kind == "run-large":
                reply.drop_unchanged([given.array for given in case.givens])
            # What was traced up to an exception may be half made, and fail otherwise next time.
            if reply.has_error():
                self._adapter.recent.clear()
            if self._has_outgrown():
                reply.message["spoiled"] = True
            return reply.message, reply.blob
        if kind == "plugin" and self._plugin:
            return self._plugin.describe(), b""
        if kind == "sample" and self._plugin:
            return self._plugin.sample(request, blob)
        if kind == "outline" and self._plugin:
            return self._plugin.outline(request), b""
        if kind == "import":
            from ..importer.request import answer_import

            return answer_import(self._adapter, request, blob)
        if kind == "snippet":
            from ..snippet.request import answer_snippet

            return answer_snippet(self._adapter, request, blob), b""
        if kind != "reproducer":
            raise ValueError(f"unknown request {kind!r}")
        # Most workers are never asked for one.
        from ..reproducer.script import write_script

        case, claim = read_case(request["case"], blob), read_claim(request["claim"], blob)
        adapter = self._adapter.for_case(case)
        dialect = adapter.dialect()
        if self._plugin:
            self._plugin.introduce(dialect, case)
        source = write_script(adapter, dialect, case, claim)
        return {"file_name": "repro.py", "source": source}, b""

    def _load_plugin(self, options: dict[str, str], adapter: Adapter, engine: str) -> None:
        from .plugin_host import PluginHost

        framework = engines.ENGINES[engine].framework
        is_oracle = options.get("role") == "oracle"
        try:
            self._plugin = PluginHost(options["plugin"], adapter, framework, is_oracle)
        except UnavailableError as error:
            raise WrongOptionError(f"--plugin: {error}") from error

    def _greet(self, hello: Any) -> dict[str, Any]:
        if hello["protocol"] != PROTOCOL:
            raise UnavailableError(f"this worker speaks protocol {PROTOCOL}")
        unknown = set(hello["options"]) - {"plugin", "preload", "role"}
        if unknown:
            raise WrongOptionError(f"the Python worker has no option {min(unknown)!r}")
        items = hello["options"].get("preload", "").split("\n")
        # A file runs once, as a module does.
        preloads = [item for item in dict.fromkeys(items) if item]
        # A framework makes some 100,000 objects that live for ever. The collector need not look
        # at them, either as they are made or later.
        gc.disable()
        try:
            adapter = self._adapter = engines.start(hello["engine"], hello["device"], preloads)
        finally:
            gc.freeze()
            gc.enable()
        if "plugin" in hello["options"]:
            self._load_plugin(hello["options"], adapter, hello["engine"])
        return {
            "protocol": PROTOCOL,
            "version": adapter.version,
            "device": adapter.device,
            "ops": list(adapter.table.ops),
            "in_place_ops": list(adapter.table.in_place_ops),
            "modes": list(adapter.modes),
            "dtypes": list(adapter.dtypes),
            "settings": adapter.settings,
            "views": list(adapter.views),
            "abilities": list(adapter.abilities),
            "scalar_axes": adapter.scalar_axes,
            "compiles": adapter.compiles,
            "stages": [
                {"name": name, "compiles": stage.compiles} for name, stage in adapter.stages.items()
            ],
            "value_sets": adapter.value_sets,
            "restarts": self.may_fork(),
            "screens": adapter.screens,
            "styles": list(adapter.styles),
            "snippets": adapter.idiom is not None,
        }


def main() -> int:
    try:
        connection = socket.socket(fileno=CHANNEL)
    except OSError:
        print("This is a worker, which gradfuzz starts by itself.", file=sys.stderr)
        return 2
    # A child of the framework's that held the channel open would make a crash look like a hang.
    connection.set_inheritable(False)
    worker = Worker()
    forked = ForkServer(worker.answer, worker.prepare_to_fork)
    try:
        serve(connection, lambda frame: (forked if worker.may_fork() else worker).answer(frame))
    except channel.BrokenFrameError as error:
        print(error, file=sys.stderr)
        return 3
    return 0
