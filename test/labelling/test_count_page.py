import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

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
FOREST = '--features', 'forest'


def saved(folder, name):
    return next(i for i in read_dotted(folder, required=False) if i.frame.name == name)


def same_dots(found, expected, within=1.0):
    found, expected = (np.array([dot[:2] for dot in some]) for some in (found, expected))
    distances = np.linalg.norm(found[:, None] - expected, axis=2)
    return len(found) == len(expected) and distances.min(axis=0).max() < within


def plain_pictures(folder, *names):
    folder.mkdir(exist_ok=True)
    for name in names:
        cv2.imwrite(str(folder / name), np.full((300, 400), 90, np.uint8))
    return folder


def test_from_undotted_pictures_to_a_saved_model(chromium, tmp_path):
    folder = write_blobs(tmp_path / 'data', [6, 7, 5, 8])
    truth = {image.frame.name: image.dots for image in read_dotted(folder)}
    for file in folder.glob('*.csv'):
        file.unlink()

    with serving('count', 'label', folder, *FOREST) as (address, _):
        page = CountPage(chromium, address)

        def finish(keys=Keys.ENTER):
            name = page.until_ready()
            page.pause()
            page.press(keys)
            page.until(lambda: page.text('#name') not in ('', name))
            page.until_state('proposed')
            return name

        page.click(*truth[page.until_ready()])
        first = finish(Keys.ENTER * 2)
        assert same_dots(saved(folder, first).dots, truth[first])
        assert len(list(folder.glob('*.csv'))) == 1

        page.until_text('#learning', 'from 1 frame')
        rings = page.marks('rings')
        assert page.text('.count') == str(len(rings))
        second = finish()
        assert same_dots(saved(folder, second).dots, rings, within=0.01)
        assert same_dots(rings, truth[second], within=3)

        # Of rings that were corrected and then cut by a rectangle, only those inside are kept.
        page.until_text('#learning', 'from 2 frames')
        page.press('d')
        page.until(lambda: page.with_view('Boolean(view.density)'))
        page.click((1, 1), (1, 1))
        rings = page.marks('rings')
        page.press('r')
        page.drag(page.spot((0, 0)), page.spot((48, 79)))
        third = saved(folder, finish())
        assert same_dots(third.dots, [ring for ring in rings if ring[0] < 48])
        assert len(third.draft) == 0 < len(rings) - len(third.dots)

        page.until_text('#learning', 'from 3 frames')
        # Enter does nothing in the moment after a newer model has changed the rings.
        page.until(lambda: page.press(Keys.ENTER) or 'All frames are done' in page.text('#step'))
        assert 'Save model' in page.text('#step')
        page.find('#save')[0].click()
        page.until_text('#saving', 'aved')
        assert page.text('#saving').startswith('Saved')

        by_command = tmp_path / 'command.model'
        assert main(['count', 'train', str(folder), '-o', str(by_command), *FOREST]) == 0
        image = cv2.imread(str(folder / first))
        densities = [load(file).density(image) for file in (folder / 'counter.model', by_command)]
        np.testing.assert_array_equal(*densities)

        page.click((1, 1))
        page.until_text('#saving', 'Out of date')
        assert page.out_of_view('#step, #finish, #empty, #save, #saving, #new-class, #fit') == []
        assert not page.errors()


def test_edits_outlive_a_server_that_refuses_hangs_and_stops(browser, tmp_path):
    name, output = f'{MARKUP}.png', tmp_path / 'dots'
    folder = plain_pictures(tmp_path / MARKUP, name)
    command = 'count', 'label', folder, '-o', output, *FOREST

    def draft():
        page.until_saved()
        return saved(output, name).draft

    with serving(*command) as (address, server):
        page = CountPage(browser, address)
        assert page.until_ready() == name
        assert page.text('#title') == MARKUP

        output.write_text('A file is in the way of the folder.')
        page.click((50, 50), (200, 150), (50, 50))
        page.until_text('#saved', '3 edits not saved')
        assert str(output) in page.text('#cause')
        browser.refresh()
        page.until_ready()
        page.until_text('#saved', '3 edits not saved')
        assert same_dots(page.marks('dots'), [(200, 150)])
        assert same_dots(page.with_view('view.scene().unsaved'), [(200, 150)])
        output.unlink()
        assert same_dots(draft(), [(200, 150)])

        server.send_signal(signal.SIGSTOP)
        page.click((300, 80))
        page.until_text('#saved', '1 edit not saved')
        server.send_signal(signal.SIGCONT)
        assert same_dots(draft(), [(200, 150), (300, 80)])

    page.drag(page.spot((300, 80)), page.spot((310, 90)), page.spot((330, 200)))
    page.click((20, 20), (40, 40))
    page.press('z', holding=Keys.CONTROL)
    page.until_text('#saved', '4 edits not saved')
    plain_pictures(folder, '0 comes first.png')
    with serving(*command) as (later_address, _):
        assert later_address == address
        assert same_dots(draft(), [(200, 150), (330, 200), (20, 20)])
        assert page.text('#position') == 'Frame 2 of 2'

        first_tab, own_address = browser.current_window_handle, browser.current_url
        browser.switch_to.new_window('tab')
        other = CountPage(browser, own_address)
        other.until_ready()
        other.click((20, 280))
        other.until_saved()
        browser.close()
        browser.switch_to.window(first_tab)
        page.press('zz', holding=Keys.CONTROL)
        assert same_dots(draft(), [(200, 150), (300, 80), (20, 280)])
        assert not page.errors()


def test_the_keyboard_alone_dots_frames_class_by_class(browser, tmp_path):
    folder = plain_pictures(tmp_path / 'data', 'a.png', 'b.png')

    def counts(name):
        page.until_saved()
        return [saved(folder, name).count_of(label) for label in ('pear', 'leaf', 'weed')]

    labels = '--label', 'pear', '--label', 'leaf'
    with serving('count', 'label', folder, *labels, *FOREST) as (address, _):
        page = CountPage(browser, address)
        first = page.until_ready()
        page.press(Keys.ENTER)
        page.until_text('#notice', 'press E')
        assert not list(folder.glob('*.csv'))

        # The first Space only shows the cursor, in the middle.
        page.press('  ' + Keys.RIGHT * 10 + ' ' + Keys.DOWN * 10 + ' ')
        step = 60 / page.with_view('view.scale')
        middle, right, low = np.add((199.5, 149.5), [(0, 0), (step, 0), (step, step)])
        assert same_dots(page.marks('dots'), [middle, right, low])
        page.press('k ')
        page.press('k')
        page.press(Keys.UP * 30, holding=Keys.SHIFT)
        assert same_dots(page.marks('dots'), [middle - (0, step), low])

        page.press(Keys.ENTER * 2)
        page.until_state('to do')
        assert counts(first) == [2, None, None]
        page.pause()
        page.press('e')
        page.until(lambda: page.text('#name') not in ('', first))
        assert counts(first) == [2, 0, None]

        # The letters of these names are shortcuts for Whole, Empty and Density.
        second = page.until_ready()
        page.press(f'lweed{Keys.ENTER}wee{Keys.ESCAPE}')
        assert [each.text for each in page.find('.class b')] == ['pear', 'leaf', 'weed']
        assert counts(second) == [None] * 3
        page.press(f'2 r{Keys.LEFT * 5}{Keys.UP * 5} {Keys.RIGHT * 10}{Keys.DOWN * 10} ')
        page.pause()
        page.press(Keys.ENTER, holding=Keys.SHIFT)
        page.until(lambda: page.text('#name') == first)
        assert counts(second) == [0, 1, 0]
        left, top, right, bottom = saved(folder, second).part
        assert (right - left, bottom - top) == pytest.approx((step, step), abs=1)
        assert counts(first) == [2, 0, None]
        page.until_ready()
        assert page.text('.class [aria-current=true] b') == 'weed'
        assert not page.errors()


@pytest.fixture
def hub(tmp_path):
    """A stand-in for the model hub. It hangs while `answers` is clear, and otherwise fails."""
    answers = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            answers.wait()
            self.send_error(404)

        do_GET = do_HEAD

    with ThreadingHTTPServer(('127.0.0.1', 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        environment = {
            'HF_ENDPOINT': f'http://127.0.0.1:{server.server_port}',
            'HF_HUB_CACHE': str(tmp_path / 'hub'),
            'HF_HUB_OFFLINE': '0',
            'no_proxy': '127.0.0.1',
        }
        yield environment, answers
        answers.set()
        server.shutdown()


def test_a_slow_or_failed_download_is_told_and_holds_up_nothing(chromium, tmp_path, hub):
    environment, answers = hub
    folder = write_blobs(tmp_path / 'data', [6, 7])
    (folder / 'frame1.csv').unlink()
    with serving('count', 'label', folder, **environment) as (address, _):
        page = CountPage(chromium, address)
        page.until_text('#learner', 'Downloading')
        page.until_ready()
        page.click((5, 5), (5, 5))
        page.until_saved()
        page.press('zz', holding=Keys.CONTROL)

        answers.set()
        page.until_text('#failure', 'download failed')
        page.until_state('proposed')
        assert page.out_of_view('#finish, #save, #retry') == []

        answers.clear()
        page.find('#retry')[0].click()
        page.until_text('#learner', 'Downloading')
        assert not page.errors()


def test_the_command_ends_though_training_hangs_and_the_page_says_so(chromium, tmp_path, hub):
    environment, answers = hub
    folder = write_blobs(tmp_path / 'data', [6, 7])
    command = 'count', 'label', folder, '--features', 'dinov2'
    answers.set()
    with serving(*command, **environment) as (address, server):
        page = CountPage(chromium, address)
        page.until_text('#failure', 'Learning failed: cannot download')
        page.press('s', holding=Keys.CONTROL)
        page.until_text('#saving', 'not saved: cannot download')

        answers.clear()
        page.press('s', holding=Keys.CONTROL)
        page.until_text('#saving', 'Training')
        server.terminate()
        assert server.wait() == 0
        page.until_text('#saving', 'stopped answering')
    assert not (folder / 'counter.model').exists()
