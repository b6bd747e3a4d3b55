"""Turns a `torch.export` program into a case's statements. See docs/reference/commands.md."""
