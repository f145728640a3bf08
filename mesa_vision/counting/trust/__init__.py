"""How far a count can be trusted: its interval, unfamiliar frames, and blind cameras."""
