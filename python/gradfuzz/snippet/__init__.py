"""Writes a defect as the few lines that a person would put in a bug report, and tries them."""
