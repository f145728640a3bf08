"""Features that both counting and places use."""
