"""The counters that the paper compares with in its Table 1."""
