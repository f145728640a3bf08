"""Small dotted images of bright discs, for tests of plumbing."""

import cv2
import numpy as np

WIDTH, HEIGHT = 96, 80


def draw_blobs(number, rng):
    places = np.mgrid[8:WIDTH:16, 8:HEIGHT:16].reshape(2, -1).T
    dots = rng.permutation(places)[:number] + rng.integers(-2, 3, (number, 2))
    image = rng.integers(20, 40, (HEIGHT, WIDTH), np.uint8)
    for dot in dots.tolist():
        cv2.circle(image, dot, 4, 200, -1, cv2.LINE_AA)
    return image, dots


def write_blobs(folder, numbers, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    for index, number in enumerate(numbers):
        image, dots = draw_blobs(number, rng)
        cv2.imwrite(str(folder / f'frame{index}.png'), image)
        write_dots(folder / f'frame{index}.csv', dots)
    return folder


def write_dots(path, dots):
    path.write_text('x,y\n' + ''.join(f'{x},{y}\n' for x, y in dots))


def write_two_classes(folder, numbers, seed=0):
    """Each pair of numbers is an image with so many red discs and so many green ones."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    for index, (red, green) in enumerate(numbers):
        grey, dots = draw_blobs(red + green, rng)
        image, rows = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), ['x,y,label']
        for (x, y), name in zip(dots.tolist(), ['red'] * red + ['green'] * green):
            cv2.circle(image, (x, y), 4, (40, 40, 220) if name == 'red' else (40, 220, 40), -1)
            rows.append(f'{x},{y},{name}')
        cv2.imwrite(str(folder / f'frame{index}.png'), image)
        (folder / f'frame{index}.csv').write_text('\n'.join(rows))
    return folder
