"""Turns a `torch.export` program into the statements of a case. docs/models.md says how."""
