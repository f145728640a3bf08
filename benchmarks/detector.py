"""A whole count against a nano detector, for one Mall frame of 640×480 on one core."""

import argparse
import os
import statistics
import time
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.fast_counter import parts, trained
from benchmarks.measure import print_table
from mesa_vision.backbones.onnx_runner import Network
from mesa_vision.camera.frame import Frame
from mesa_vision.counting.model import DensityModel


def milliseconds(call, image):
    """Return CPU time, which other programs disturb less than they do the clock."""
    start = time.process_time()
    call(image)
    return 1e3 * (time.process_time() - start)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('detector', type=Path, help='YOLO26n, exported to ONNX at 640×480')
    parser.add_argument('--model', type=Path, help='a counter of Mall (default: train a cnn one)')
    args = parser.parse_args()
    model = DensityModel.load(args.model) if args.model else trained('mall')[0]
    detector, stream = Network(args.detector.read_bytes(), threads=1), model.stream()
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)
    threadpool_limits(1)

    def count(image):
        return stream.update(Frame.of(image))

    def detect(image):
        return detector(np.ascontiguousarray(image.transpose(2, 0, 1)[None], np.float32) / 255)

    images = (each.frame.left() for each in parts('mall', 0)[3][::4])
    times = [(milliseconds(count, image), milliseconds(detect, image)) for image in images]
    ours, theirs = (statistics.median(each) for each in zip(*times))
    row = model.training['features'], f'{ours:.1f}', f'{theirs:.1f}', f'{theirs / ours:.2f}×'
    print_table(['Features', 'Ours, ms', 'The detector, ms', 'Our speed over its'], [row])


if __name__ == '__main__':
    main()
