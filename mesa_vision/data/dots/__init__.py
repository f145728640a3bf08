"""One reader for each annotation tool's files, behind `formats.read_marks`."""
