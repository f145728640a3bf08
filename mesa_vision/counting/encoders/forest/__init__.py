"""The leaves of boosted trees over a filter bank: the fastest encoder."""
