"""A small generated world with exact labels."""
