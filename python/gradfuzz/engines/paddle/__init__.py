"""Paddle: the dynamic graph and the static one."""
