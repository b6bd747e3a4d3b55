"""The process that the command starts, and its side of docs/worker-protocol.md."""
