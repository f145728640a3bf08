"""The mesa-vision command: parses arguments, calls the library, prints."""
