"""Whole jobs, from files to results, for the command line and the nodes alike."""
