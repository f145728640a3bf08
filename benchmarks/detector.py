"""The DINOv2 counter against a nano detector, for one Mall frame on one core."""

import argparse
import os
import statistics
from pathlib import Path

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import print_table, timed
from benchmarks.photographs import held_back, trained
from mesa_vision.backbones.onnx_runner import Network


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('detector', type=Path, help='YOLO26n, exported to ONNX at 640×480')
    detector = Network(parser.parse_args().detector.read_bytes(), threads=1)
    counter = trained('mall')[0]
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    cv2.setNumThreads(1)
    threadpool_limits(1)

    def detect(image):
        return detector(np.ascontiguousarray(image.transpose(2, 0, 1)[None], np.float32) / 255)

    times = [
        (timed(lambda i=image: counter.count(i))[0], timed(lambda i=image: detect(i))[0])
        for image, _ in held_back('mall', 25)
    ]
    ours, theirs = (1e3 * statistics.median(each) for each in zip(*times))
    row = f'{ours:.0f}', f'{theirs:.0f}', f'{ours / theirs:.1f}×'
    print_table(['Ours, ms', 'The detector, ms', 'Our time over its'], [row])


if __name__ == '__main__':
    main()
