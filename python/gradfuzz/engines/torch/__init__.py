"""PyTorch: eager, with function transforms, and compiled."""
