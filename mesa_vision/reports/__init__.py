"""Self-contained HTML pages that show what was read and what a model did."""
