"""Bad inputs that cost a job only their own results."""

import logging

logger = logging.getLogger(__name__)

MISTAKE = 2
MOST_MESSAGES = 20


class Problems:
    """Bad inputs that a command reports and goes on from."""

    def __init__(self) -> None:
        self.causes: list[str] = []

    def report(self, cause: str) -> None:
        """Tell the user now, unless so much fails that the first causes would scroll away."""
        if len(self.causes) < MOST_MESSAGES:
            logger.error('%s', cause)
        elif len(self.causes) == MOST_MESSAGES:
            logger.error('more frames fail too: `predict` gives them rows without a result')
        self.causes.append(cause)

    @property
    def status(self) -> int:
        """The command's exit status."""
        return MISTAKE if self.causes else 0
