"""What kind of room a frame shows."""
