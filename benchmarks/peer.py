"""The default counter against ilastik's method: a random forest that regresses every pixel."""

import cv2
import numpy as np
from sklearn.ensemble import RandomForestRegressor

from benchmarks.measure import print_table, seconds, timed
from benchmarks.protocols import vgg_draw
from mesa_vision import DensityCounter
from mesa_vision.counting.prepare.truth import dot_density

SCALES = (0.7, 1.6, 3.5, 5.0)
SIGMA = 2.5


class PixelForest:
    """21 channels: the image, then 5 Gaussian derivatives at each of 4 scales."""

    def fit(self, images, dots):
        self.channel = np.argmax(np.std(images, axis=(0, 1, 2)))
        truths = [dot_density(d, image.shape[:2], SIGMA).ravel() for image, d in zip(images, dots)]
        self.forest = RandomForestRegressor(10, max_depth=50, n_jobs=-1, random_state=0)
        self.forest.fit(np.vstack([self.channels(image) for image in images]), np.hstack(truths))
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


def rows():
    fit, validation, (images, dots) = vgg_draw(8, 0)
    ours, peer = DensityCounter(), PixelForest()
    fast = seconds(lambda: ours.fit(*fit, validation=validation), 3)
    slow, _ = timed(lambda: peer.fit(*fit))
    yield 'Training, s', f'{fast:.2f}', f'{slow:.1f}', f'{slow / fast:.0f}×'

    truths = [len(each) for each in dots]
    yield (
        'Test error',
        *(f'{np.abs(m.predict(images) - truths).mean():.2f}' for m in (ours, peer)),
        '',
    )

    mosaic = np.vstack([np.hstack(images[k : k + 6]) for k in range(0, 24, 6)])[:, :1360].copy()
    for image, repeats in (images[0], 21), (mosaic, 5):
        fast, slow = (seconds(lambda m=m, i=image: m.predict([i]), repeats) for m in (ours, peer))
        size = f'{image.shape[1]}×{image.shape[0]}'
        yield (
            f'One {size} image, ms',
            f'{fast * 1e3:.2f}',
            f'{slow * 1e3:.0f}',
            f'{slow / fast:.0f}×',
        )


if __name__ == '__main__':
    print_table(['', 'Ours', 'Per-pixel forest', 'Ratio'], rows())
