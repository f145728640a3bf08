"""The errors that users are meant to see."""


class InputError(ValueError):
    """A mistake in a file, a message or a setting. The text names it and the cause."""


class NoView(InputError):
    """The frame was read, but shows nothing to measure: a covered lens, or a mismatched pair."""


class DownloadError(InputError):
    """A pretrained network is not in the cache, and could not be fetched."""
