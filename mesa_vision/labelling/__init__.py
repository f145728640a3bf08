"""Making labels: the pages in the browser, picking frames, and a detector's suggestions."""
