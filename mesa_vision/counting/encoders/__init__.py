"""Encoders: from an image to a vector x(p) at each point, over which a density is learnt."""
