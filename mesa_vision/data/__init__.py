"""Images, dots, sequences, bags and model files."""
