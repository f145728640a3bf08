"""Rooms from a floor map or a driven path, and counts fused in the world."""
