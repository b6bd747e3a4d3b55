"""JAX: one primitive at a time, and compiled."""
