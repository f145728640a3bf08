"""How many objects a frame shows, and where."""
