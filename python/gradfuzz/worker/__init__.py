"""The process that the command starts, and its side of docs/reference/worker-protocol.md."""
