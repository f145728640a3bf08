"""A small convolutional network, trained with PyTorch and run without it."""
