"""The one error that users are meant to see."""


class InputError(ValueError):
    """A mistake in a file, a message or a setting. The text names it and the cause."""
