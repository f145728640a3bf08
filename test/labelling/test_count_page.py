import socket

import cv2
import numpy as np
import pytest
from blobs import write_blobs

from benchmarks.browser import CountPage, serving
from mesa_vision import load
from mesa_vision.cli.main import main
from mesa_vision.data.dotted import read_dotted

Keys = pytest.importorskip('selenium.webdriver').Keys
MARKUP = '<img src=x onerror=alert(1)>'


def saved(folder, name):
    return next(i for i in read_dotted(folder, required=False) if i.frame.name == name)


def same_dots(found, expected, within=0.5):
    distances = np.linalg.norm(np.array(found)[:, None] - np.array(expected), axis=2)
    return len(found) == len(expected) and distances.min(axis=0).max() < within


def test_from_undotted_pictures_to_a_saved_model(chromium, tmp_path):
    folder = write_blobs(tmp_path / 'data', [6, 7, 5, 8])
    truth = {image.frame.name: image.dots for image in read_dotted(folder)}
    for file in folder.glob('*.csv'):
        file.unlink()

    with serving('count', 'label', folder, '--features', 'forest') as (address, _):
        page = CountPage(chromium, address)
        first = page.until_ready()
        page.click(*truth[first])
        page.press(Keys.ENTER)
        page.until(lambda: page.text('#name') != first)
        assert same_dots(saved(folder, first).dots, truth[first])

        second = page.until_ready()
        page.until_text('#state', 'proposed')
        page.until(lambda: page.with_view('Boolean(view.density)'))
        assert float(page.text('#total')) == pytest.approx(len(truth[second]), abs=1)
        assert saved(folder, second).dots is None
        page.press(Keys.ENTER)
        page.until_text('#learning', 'from 2 frames')
        assert same_dots(saved(folder, second).dots, truth[second], within=3)

        page.find('#save')[0].click()
        page.until_text('#saving', 'aved')
        assert page.text('#saving').startswith('Saved')
        assert not page.errors()

    by_command = tmp_path / 'command.model'
    assert main(['count', 'train', str(folder), '-o', str(by_command), '--features', 'forest']) == 0
    image = cv2.imread(str(folder / first))
    densities = [load(file).density(image) for file in (folder / 'counter.model', by_command)]
    np.testing.assert_array_equal(*densities)


def test_edits_by_mouse_and_keys_in_two_tabs_outlive_the_server(chromium, tmp_path):
    folder, name = tmp_path / MARKUP, f'{MARKUP}.png'
    folder.mkdir()
    cv2.imwrite(str(folder / name), np.full((300, 400), 90, np.uint8))
    with socket.create_server(('127.0.0.1', 0)) as free:
        command = 'count', 'label', folder, '--features', 'forest', '--port', free.getsockname()[1]

    def draft():
        page.until_saved()
        return saved(folder, name).draft

    with serving(*command) as (address, _):
        page = CountPage(chromium, address)
        assert page.until_ready() == name
        assert page.text('#title') == MARKUP
        page.click((50, 50), (200, 150), (300, 80), (50, 50))
        page.drag(page.spot((300, 80)), page.spot((310, 90)), page.spot((330, 200)))
        assert same_dots(draft(), [(200, 150), (330, 200)], within=1)
        page.press('zz', holding=Keys.CONTROL)
        page.press('y', holding=Keys.CONTROL)
        assert same_dots(draft(), [(200, 150), (300, 80)], within=1)

        page.find('#zoomIn')[0].click()
        before = page.spot((200, 150))
        page.drag(page.spot((150, 120)), np.add(page.spot((150, 120)), (60, 20)))
        assert np.subtract(page.spot((200, 150)), before) == pytest.approx((60, 20), abs=1)
        page.press(' ')
        page.press(Keys.RIGHT * 5, holding=Keys.SHIFT)
        moved = 150 + 10 / page.with_view('view.scale'), 120
        assert same_dots(draft(), [(200, 150), (300, 80), moved], within=1)
        page.press('0')

        first_tab = chromium.current_window_handle
        chromium.switch_to.new_window('tab')
        other = CountPage(chromium, address)
        other.until_ready()
        other.click((20, 280))
        other.until_saved()
        chromium.close()
        chromium.switch_to.window(first_tab)
        page.press('z' * 6, holding=Keys.CONTROL)
        assert same_dots(draft(), [(200, 150), (300, 80), (20, 280)], within=1)
        assert not page.errors()

    page.click((380, 20))
    page.until_text('#saved', 'not saved yet')
    with serving(*command):
        assert len(draft()) == 4
        page.press('r')
        page.drag(page.spot((10, 200)), page.spot((100, 290)))
        page.press(Keys.ENTER)
        page.until_saved()
        image = saved(folder, name)
        assert image.part == pytest.approx((10, 200, 100, 290), abs=1)
        assert same_dots(image.dots, [(20, 280)], within=1)

        page.until_ready()
        page.press('we')
        page.until_text('#state', 'empty')
        page.until_saved()
        assert (folder / f'{MARKUP}.csv').read_text() == 'x,y\n'
