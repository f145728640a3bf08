"""Both camera nodes in one process, where each image is received and decoded once."""

from __future__ import annotations

import sys

from mesa_vision.nodes.density_counter import DensityCounterNode
from mesa_vision.nodes.place_classifier import PlaceClassifierNode
from mesa_vision.nodes.process import run, serve


def _serve_both() -> None:
    places = PlaceClassifierNode()
    serve(places, DensityCounterNode(beside=places))


def main() -> int:
    return run('vision', _serve_both)


if __name__ == '__main__':
    sys.exit(main())
