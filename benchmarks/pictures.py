"""Draw the picture in docs/how-it-works.md, from the demo's generated building."""

import cv2
import matplotlib.pyplot as plt
import numpy as np

from benchmarks.measure import ROOT
from mesa_vision import DensityCounter
from mesa_vision.counting.mesa.distance import worst_boxes
from mesa_vision.demo.floor import build_floor
from mesa_vision.demo.robot import film, route


def main():
    random = np.random.default_rng(0)
    floor = build_floor(('Office', 'Kitchen'), random)
    shots = sorted(film(floor, route(floor)[::3], random), key=lambda shot: -len(shot.dots))
    shown = shots.pop(len(shots) // 4)
    counter = DensityCounter('dinov2').fit([s.frame for s in shots], [s.dots for s in shots])
    count, image = counter.count(shown.frame), cv2.cvtColor(shown.frame.left(), cv2.COLOR_BGR2RGB)
    error = count.density() - counter.model_.truth(shown.dots, count.size)[0]
    box = max(worst_boxes(error), key=lambda box: abs(box.excess))

    figure, (dots, density, boxed, points) = plt.subplots(1, 4, figsize=(13, 2.9))
    dots.imshow(image)
    dots.plot(*shown.dots.T, 'w.', markeredgecolor='k')
    dots.set_title(f'1. {len(shown.dots)} dots')
    density.imshow(count.density(), cmap='magma')
    density.set_title(f'2. The learnt density sums to {count.total:.1f}')
    boxed.imshow(error, cmap='RdBu_r', vmin=-abs(error).max(), vmax=abs(error).max())
    sides = box.right - box.left, box.bottom - box.top
    boxed.add_patch(plt.Rectangle((box.left - 0.5, box.top - 0.5), *sides, fill=False))
    boxed.set_title(f'3. Its error; the worst box is {abs(box.excess):.1f} off')
    points.imshow(image)
    points.plot(*zip(*((p.x, p.y) for p in count.points)), 'wo', markersize=11, fillstyle='none')
    points.set_title(f'4. Its {len(count.points)} points')
    for axes in figure.axes:
        axes.set(xticks=[], yticks=[])
    figure.tight_layout()
    figure.savefig(ROOT / 'docs' / 'density.png', dpi=80)


if __name__ == '__main__':
    main()
