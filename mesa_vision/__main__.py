"""`python -m mesa_vision` is the `mesa-vision` command."""

import sys

from mesa_vision.cli.main import main

if __name__ == '__main__':
    sys.exit(main())
