"""Answers the request `snippet` of docs/reference/worker-protocol.md."""

from __future__ import annotations

from typing import Any

from ..adapter import Adapter
from ..case import read_case
from ..reproducer.claim import read_claim
from .names import names_read
from .script import write_snippet
from .symptom import NoSnippetError, symptom_of
from .trial import try_out

# Past this, the program is the shorter way to say it.
_MOST_LINES = 40


def _shown(adapter: Adapter, request: Any, blob: memoryview) -> dict[str, str]:
    if adapter.idiom is None:
        raise NoSnippetError("this engine writes none")
    case, claim = read_case(request["case"], blob), read_claim(request["claim"], blob)
    defect, shapes = request["defect"], request["shapes"]
    got = None if defect["engine"] is None else float(defect["engine"])
    symptom = symptom_of(claim, defect["kind"], defect["message"], got, shapes)
    subject = claim.subject if claim.check in ("element", "shape") else None
    tried = []
    for cautious in (False, True):
        idiom = adapter.idiom(adapter, cautious)
        source = write_snippet(idiom, case, subject, shapes, symptom)
        if "plugin" in names_read([source]):
            raise NoSnippetError("the case has an op of the plugin, whose file needs gradfuzz")
        if source.count("\n") > _MOST_LINES:
            raise NoSnippetError(f"it would have more than {_MOST_LINES} lines")
        if source in tried:
            break
        tried.append(source)
        trial = try_out(source, idiom, claim.seconds)
        output = symptom.output(trial)
        if output is not None:
            return {"source": source, "output": output + "\n"}
        if trial.status is None:
            raise NoSnippetError("the short form of the case did not end in time")
    raise NoSnippetError("the short form of the case was run, and did not show the same defect")


def answer_snippet(adapter: Adapter, request: Any, blob: memoryview) -> dict[str, str]:
    try:
        return _shown(adapter, request, blob)
    except NoSnippetError as error:
        return {"failure": str(error)}
