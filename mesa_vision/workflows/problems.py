"""Bad inputs that cost a job only their own results."""

import logging

log = logging.getLogger(__name__)

MISTAKE = 2
"""The exit status after any bad input."""
MOST_MESSAGES = 20


class Problems:
    """The causes so far. A job reports each one, and goes on with its next input."""

    def __init__(self) -> None:
        self.causes: list[str] = []

    def report(self, cause: str) -> None:
        """Tell the user now, unless so much fails that the first causes would scroll away."""
        if len(self.causes) < MOST_MESSAGES:
            log.error('%s', cause)
        elif len(self.causes) == MOST_MESSAGES:
            log.error('more frames fail too; only the first %d causes are shown', MOST_MESSAGES)
        self.causes.append(cause)

    @property
    def status(self) -> int:
        """The command's exit status."""
        return MISTAKE if self.causes else 0
