"""Answers the request `snippet` of docs/reference/worker-protocol.md."""

from __future__ import annotations

from typing import Any, Iterator

from ..adapter import Adapter
from ..case import Case, read_case
from ..reproducer.claim import Claim, read_claim
from .idiom import Idiom
from .names import names_read
from .script import write_snippet
from .symptom import CutGraph, NoSnippetError, Symptom, symptom_of
from .trial import try_out

# Past this, the program is the shorter way to say it.
_MOST_LINES = 40


def _forms(
    adapter: Adapter, case: Case, claim: Claim, request: Any
) -> Iterator[tuple[Idiom, str | None, Symptom]]:
    """Each with the tensor that it prints. The one that reads best comes first."""
    if adapter.idiom is None:
        raise NoSnippetError("this engine writes none")
    defect = request["defect"]
    got = None if defect["engine"] is None else float(defect["engine"])
    symptom = symptom_of(claim, defect["kind"], defect["message"], got, request["shapes"])
    subject = claim.subject if claim.check in ("element", "shape") else None
    expects_none = claim.check == "element" and got is None
    plain = adapter.idiom(adapter, False, expects_none)
    yield plain, subject, symptom
    outputs = [
        query.of for query in case.queries if subject in query.results and query.kind != "jvp"
    ]
    if expects_none and plain.untracked and outputs and len(outputs[0]) == 1:
        yield plain, outputs[0][0], CutGraph(*plain.untracked)
    yield adapter.idiom(adapter, True, expects_none), subject, symptom


def _shown(adapter: Adapter, request: Any, blob: memoryview) -> dict[str, str]:
    case, claim = read_case(request["case"], blob), read_claim(request["claim"], blob)
    tried = []
    for idiom, subject, symptom in _forms(adapter.for_case(case), case, claim, request):
        source = write_snippet(idiom, case, subject, request["shapes"], symptom)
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
