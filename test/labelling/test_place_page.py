import cv2
import numpy as np
import pytest
from rooms import view

from benchmarks.browser import Page, serving
from mesa_vision.camera.frame import Frame
from mesa_vision.cli.main import main
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sequences.sequence import read_sequence

Keys = pytest.importorskip('selenium.webdriver').Keys
MARKUP = '<img src=x onerror=alert(1)>'


def test_from_an_unlabelled_bag_to_a_saved_model(chromium, tmp_path):
    rooms = [('Corridor', (90, 0, 0))] * 8 + [('Kitchen', (0, 0, 90))] * 8
    images = [view(room, k) // 2 + np.uint8(tint) for k, (room, tint) in enumerate(rooms)]
    frames = [Frame.of(cv2.blur(i, (2, 2)), stamp_ns=k * 10**9) for k, i in enumerate(images)]
    bag, file = write_bag(tmp_path / 'bag', frames), tmp_path / 'rooms.csv'

    def saved():
        page.until_saved()
        return [each.category for each in read_sequence(bag, labels=file)]

    def spot(frame):
        box = page.find('#timeline')[0].rect
        return box['x'] + box['width'] * frame / 16, box['y'] + 70

    with serving('place', 'label', bag, '-o', file) as (address, server):
        page = Page(chromium, address)
        page.until_text('#summary', '2 visits')
        assert not file.exists()
        page.press(f'{Keys.ENTER}{MARKUP}{Keys.ENTER}Kitchen{Keys.ENTER}')
        assert saved() == [MARKUP] * 8 + ['Kitchen'] * 8
        page.until_text('.band', MARKUP)

        page.drag(spot(8), spot(7), spot(5))
        assert saved() == [MARKUP] * 5 + ['Kitchen'] * 11
        page.press(Keys.RIGHT * 3, holding=Keys.SHIFT)
        assert saved() == [MARKUP] * 8 + ['Kitchen'] * 8

        page.drag(spot(12.5))
        page.press('c')
        page.until_text('#summary', '3 visits')
        page.press(Keys.DELETE)
        page.until_text('#summary', '2 visits')
        page.press('z', holding=Keys.CONTROL)
        page.until_text('#summary', '3 visits')
        assert not page.errors()

        names = saved()
        page.press(f'{Keys.ENTER}Mistake{Keys.ESCAPE}')
        assert saved() == names
        page.press(f'{Keys.ENTER}Pantry{Keys.ENTER}')
        assert saved() == names[:12] + ['Pantry'] * 4
        page.press('z', holding=Keys.CONTROL)
        assert saved() == names

        page.press(f'{Keys.ENTER}Half typed')
        assert saved()[-1] == 'Half typed'
        page.press(' and left')
        chromium.get('about:blank')
        page.until(lambda: 'Half typed and left' in file.read_text())
        server.terminate()
        assert server.wait() == 0

    model = tmp_path / 'places.model'
    arguments = bag, '--labels', file, '-o', model, '--features', 'sift'
    assert main(['place', 'train', *map(str, arguments)]) == 0
    assert model.exists()
