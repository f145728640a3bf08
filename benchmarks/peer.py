"""The default counter against ilastik's method: a random forest that regresses every pixel."""

import cv2
import numpy as np
from sklearn.ensemble import RandomForestRegressor

from benchmarks.measure import print_table, seconds, timed
from benchmarks.protocols import DRAWS, vgg_draw
from mesa_vision import DensityCounter
from mesa_vision.counting.encoders.forest.constants import POINTS
from mesa_vision.counting.prepare.truth import dot_density

SCALES = (0.7, 1.6, 3.5, 5.0)
SIGMA = 2.5


class PixelForest:
    """21 channels: the image, then 5 Gaussian derivatives at each of 4 scales."""

    def fit(self, images, dots, pixels=None):
        """Learn from every pixel, or from so many at random."""
        self.channel = np.argmax(np.std(images, axis=(0, 1, 2)))
        truths = [dot_density(d, image.shape[:2], SIGMA).ravel() for image, d in zip(images, dots)]
        self.forest = RandomForestRegressor(10, max_depth=50, n_jobs=-1, random_state=0)
        channels, truths = np.vstack([self.channels(image) for image in images]), np.hstack(truths)
        some = np.random.default_rng(0).permutation(len(truths))[:pixels]
        self.forest.fit(channels[some], truths[some])
        return self

    def predict(self, images):
        return np.array([self.forest.predict(self.channels(image)).sum() for image in images])

    def channels(self, image):
        channels = [image[..., self.channel].astype(np.float32)]
        for sigma in SCALES:
            smooth = cv2.GaussianBlur(channels[0], (0, 0), sigma)
            orders = (1, 0), (0, 1), (2, 0), (0, 2), (1, 1)
            x, y, xx, yy, xy = (cv2.Sobel(smooth, -1, *order) for order in orders)
            trace, gap = xx + yy, cv2.magnitude(xx - yy, 2 * xy)
            channels += [smooth, cv2.magnitude(x, y), trace, trace + gap, trace - gap]
        return cv2.merge(channels).reshape(-1, len(channels))


def error(counter, images, dots):
    return np.abs(counter.predict(images) - [len(each) for each in dots]).mean()


def compared(title, times, unit=1):
    ours, *peers = times
    return title, f'{ours * unit:.2f}', *(f'{t * unit:.1f} ({t / ours:.0f}×)' for t in peers)


def rows():
    fit, validation, test = vgg_draw(8, 0)
    counters = ours, whole, sampled = DensityCounter(), PixelForest(), PixelForest()
    times = [
        seconds(lambda: ours.fit(*fit, validation=validation), 3),
        timed(lambda: whole.fit(*fit))[0],
        timed(lambda: sampled.fit(*fit, POINTS))[0],
    ]
    yield compared('Training, s', times)

    images = test[0]
    mosaic = np.vstack([np.hstack(images[k : k + 6]) for k in range(0, 24, 6)])[:, :1360].copy()
    for image, repeats in (images[0], 21), (mosaic, 3):
        times = [seconds(lambda c=c, i=image: c.predict([i]), repeats) for c in counters]
        yield compared(f'One {image.shape[1]}×{image.shape[0]} image, ms', times, 1e3)
    yield 'Test error of that draw', *(f'{error(counter, *test):.2f}' for counter in counters)


def draw_rows():
    """The peer on every pixel takes minutes a draw, so only the sampled one is repeated."""
    errors = [
        (
            error(DensityCounter().fit(*fit, validation=validation), *test),
            error(PixelForest().fit(*fit, POINTS), *test),
        )
        for fit, validation, test in (vgg_draw(8, draw) for draw in range(DRAWS))
    ]
    yield (
        f'Test error of {DRAWS} draws',
        *(f'{np.mean(e):.2f} ± {np.std(e):.2f}' for e in zip(*errors)),
    )


if __name__ == '__main__':
    print_table(['', 'Ours', 'Peer on every pixel', f'Peer on {POINTS:,} pixels'], rows())
    print_table(['', 'Ours', f'Peer on {POINTS:,} pixels'], draw_rows())
