"""Networks and descriptors that both counting and places use."""
