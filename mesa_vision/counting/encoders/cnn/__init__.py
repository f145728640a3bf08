"""A small network trained from scratch with PyTorch, and run without it."""
