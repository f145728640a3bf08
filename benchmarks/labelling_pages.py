"""How the labelling pages bear large inputs, in Chromium without a GPU."""

import tempfile
import time
from pathlib import Path

import cv2
import numpy as np

from benchmarks.browser import CountPage, Page, serving, start_chromium
from benchmarks.measure import DATA, print_table
from mesa_vision.camera.frame import Frame
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.dots.native import write_dots

SIZE, DOTS, FRAMES = (6000, 4000), 5000, 20_000

# Reading a pixel back makes the browser finish drawing.
REDRAW_MS = """Array.from({ length: 21 }, (_, k) => {
  const start = performance.now();
  view.offset[0] += k % 2 ? 3 : -3;
  view.draw();
  view.context.getImageData(0, 0, 1, 1);
  return performance.now() - start;
}).sort((a, b) => a - b)[10]"""


def large_picture(driver, folder):
    photograph = cv2.imread(str(DATA / 'crowds' / 'train' / '001.jpg'))
    cv2.imwrite(str(folder / 'large.jpg'), cv2.resize(photograph, SIZE))
    dots = np.random.default_rng(0).uniform(0, np.subtract(SIZE, 1), (DOTS, 2))
    write_dots(folder / 'large.csv', dots, Notes(finished=False))
    start = time.perf_counter()
    with serving('count', 'label', folder) as (address, _):
        page = CountPage(driver, address)
        page.until_ready()
        yield '24 megapixels, 5,000 dots: from the command to the page', since(start)
        yield 'Drawing all of it', f'{page.with_view(REDRAW_MS):.0f} ms'
        page.with_view('view.zoom(6)')
        time.sleep(5)  # The full picture arrives.
        yield 'Drawing it enlarged 6 times', f'{page.with_view(REDRAW_MS):.0f} ms'
        page.press(' ')  # This only shows the cursor.
        start = time.perf_counter()
        page.press(' ')
        page.until_saved()
        yield 'From a key to the saved file', since(start)


def long_bag(driver, folder):
    pictures = sorted((DATA / 'tower' / 'train').glob('*.jpg'))
    images = [cv2.resize(cv2.imread(str(path)), (128, 72)) for path in pictures]
    frames = (
        Frame.of(images[k * len(images) // FRAMES], stamp_ns=k * 10**8) for k in range(FRAMES)
    )
    bag = write_bag(folder / 'bag', frames)
    start = time.perf_counter()
    with serving('count', 'label', bag, '-o', folder / 'frames') as (address, _):
        CountPage(driver, address).until_ready()
        yield 'A bag of 20,000 frames of 128×72: to the page of `count label`', since(start)
    start = time.perf_counter()
    with serving('place', 'label', bag, '-o', folder / 'rooms.csv') as (address, _):
        page = Page(driver, address)
        page.until_text('#summary', 'visit')
        yield 'To the page of `place label`', since(start)
        page.until_text('#summary', 'visits')
        yield 'To its proposed cuts', since(start)


def since(start):
    return f'{time.perf_counter() - start:.1f} s'


def rows():
    with start_chromium() as driver:
        for measure in large_picture, long_bag:
            with tempfile.TemporaryDirectory() as folder:
                yield from measure(driver, Path(folder))


if __name__ == '__main__':
    print_table(['What', 'Time'], rows())
