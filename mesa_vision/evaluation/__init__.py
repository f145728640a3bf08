"""Scores of answers against ground truth."""
