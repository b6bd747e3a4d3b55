"""The Python side of gradfuzz: a worker, and an adapter for each framework."""
