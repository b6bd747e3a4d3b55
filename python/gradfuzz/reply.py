"""What an engine made of a case."""

from __future__ import annotations

from typing import Any, NamedTuple

from .case import Array, read_array, write_array


class Failure(NamedTuple):
    status: str
    """`refused`, `unsupported` or `error`."""
    message: str
    spoiled: bool = False
    """The process cannot go on, as after a sticky CUDA error."""


class Reply:
    """Collects the parts of a reply in the order in which a run produces them."""

    def __init__(self) -> None:
        self.message: dict[str, Any] = {"status": "ok", "outputs": [], "queries": [], "given": []}
        self.blob = bytearray()

    def has_error(self) -> bool:
        return any(part["status"] == "error" for part in [self.message, *self.message["queries"]])

    def set_outputs(self, arrays: list[Array]) -> None:
        self.message["outputs"] = [write_array(array, self.blob) for array in arrays]

    def add_answer(self, results: list[Array | None]) -> None:
        arrays = [None if array is None else write_array(array, self.blob) for array in results]
        self.message["queries"].append({"status": "ok", "results": arrays})

    def set_given(self, arrays: list[Array]) -> None:
        self.message["given"] = [write_array(array, self.blob) for array in arrays]

    def drop_unchanged(self, before: list[Array]) -> None:
        """Leaves out each given array that is as it was. They are the last in the blob."""
        described = self.message["given"]
        if not described:
            return
        start = 8 * described[0]["offset"]
        changed = [
            None
            if (json["dtype"], json["shape"]) == array[:2]
            and self.blob.startswith(array.data, 8 * json["offset"])
            else read_array(json, memoryview(bytes(self.blob)))
            for json, array in zip(described, before)
        ]
        del self.blob[start:]
        self.message["given"] = [array and write_array(array, self.blob) for array in changed]

    def fail_program(self, failure: Failure, may_refuse: bool = False) -> None:
        """Only a backward pass can be refused, which a compiler may make with the program."""
        status = "error" if failure.status == "refused" and not may_refuse else failure.status
        self.message.update(status=status, message=failure.message, spoiled=failure.spoiled)

    def fail_query(self, failure: Failure) -> None:
        self.message["queries"].append({"status": failure.status, "message": failure.message})
        self.message["spoiled"] = failure.spoiled
