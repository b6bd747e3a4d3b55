"""Writes a case and a claim about it as a script that needs only the framework."""
