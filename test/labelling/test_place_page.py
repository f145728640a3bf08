import signal
import threading

import cv2
import numpy as np
import pytest
from rooms import TAUGHT, view, walk, write_walk

from benchmarks.browser import Page, serving
from mesa_vision.camera.frame import Frame
from mesa_vision.cli.main import main
from mesa_vision.data.bags.writer import write_bag
from mesa_vision.data.sequences.sequence import read_sequence
from mesa_vision.labelling import cuts
from mesa_vision.labelling.place_page import label_places
from mesa_vision.labelling.server import Server
from mesa_vision.places.training import train_places

Keys = pytest.importorskip('selenium.webdriver').Keys
MARKUP = '<img src=x onerror=alert(1)>'


def saved(page, sequence, file):
    page.until_saved()
    return [each.category for each in read_sequence(sequence, labels=file)]


def plain_walk(folder, stays):
    """Each stay is four frames of a colour of its own."""
    folder.mkdir()
    for frame in range(4 * stays):
        colour = [255 * (frame // 4 >> bit & 1) for bit in range(3)]
        cv2.imwrite(str(folder / f'{frame + 1:02}.png'), np.full((8, 8, 3), colour, np.uint8))
    return folder


def test_from_an_unlabelled_bag_to_a_saved_model(chromium, tmp_path):
    rooms = [('Corridor', (90, 0, 0))] * 8 + [('Kitchen', (0, 0, 90))] * 8
    images = [view(room, k) // 2 + np.uint8(tint) for k, (room, tint) in enumerate(rooms)]
    frames = [Frame.of(cv2.blur(i, (2, 2)), stamp_ns=k * 10**9) for k, i in enumerate(images)]
    bag, file = write_bag(tmp_path / 'bag', frames), tmp_path / 'rooms.csv'

    def spot(frame, down=70):
        box = page.find('#timeline')[0].rect
        return box['x'] + box['width'] * frame / 16, box['y'] + down

    with serving('place', 'label', bag, '-o', file) as (address, server):
        page = Page(chromium, address)
        page.until_text('#summary', '2 visits')
        assert not file.exists()
        page.drag(spot(10, down=15))
        page.press('a pantry')
        page.drag(spot(2, down=15))
        page.press(MARKUP)
        assert saved(page, bag, file) == [MARKUP] * 8 + ['a pantry'] * 8
        assert page.text('.band') == MARKUP

        page.drag(spot(8), spot(7), spot(5))
        assert saved(page, bag, file) == [MARKUP] * 5 + ['a pantry'] * 11
        page.press(Keys.RIGHT * 3, holding=Keys.SHIFT)

        page.drag(spot(12.8))
        page.actions().double_click().perform()
        page.press('corridor')
        assert saved(page, bag, file) == [MARKUP] * 8 + ['a pantry'] * 4 + ['corridor'] * 4
        assert page.out_of_view('#step, #name, #cut, #timeline, #overview') == []
        assert 'place train' in page.text('#step')
        assert not page.errors()

        page.press(' and left')
        chromium.get('about:blank')
        page.until(lambda: 'corridor and left' in file.read_text())
        server.terminate()
        assert server.wait() == 0

    model = tmp_path / 'places.model'
    arguments = bag, '--labels', file, '-o', model, '--features', 'sift'
    assert main(['place', 'train', *map(str, arguments)]) == 0
    assert model.exists()


def test_typed_names_cuts_and_undo_outlive_a_server_that_stops_hangs_and_refuses(browser, tmp_path):
    folder, file = plain_walk(tmp_path / 'walk', 7), tmp_path / 'labels' / 'rooms.csv'
    command = 'place', 'label', folder, '-o', file
    names = ['Hall', 'Cellar', 'Pantry', 'Attic', 'Stairs', 'Lab', 'Bath']
    with serving(*command) as (address, _):
        page = Page(browser, address)
        page.until_text('#summary', '7 visits')

    page.press(Keys.ENTER + Keys.ENTER.join(names) + f'x{Keys.ENTER}{Keys.BACKSPACE}{Keys.ESCAPE}')
    page.press(f'{Keys.ENTER}Bath{Keys.ENTER}{Keys.ESCAPE}{Keys.UP}{Keys.UP}')
    page.press(f'{Keys.ENTER}Mistake{Keys.ENTER}')
    page.press('z', holding=Keys.CONTROL)
    page.press(f'{Keys.ESCAPE}{Keys.RIGHT}c{Keys.RIGHT}c{Keys.DELETE}{Keys.ENTER}Lift{Keys.ENTER}')
    page.until_text('#saved', 'not saved')
    assert 'not saved' in page.text('.visit')
    expected = [name for name in names for _ in range(4)]
    expected[17:20] = ['Lift'] * 3

    cv2.imwrite(str(folder / '00.png'), np.zeros((8, 8), np.uint8))
    with serving(*command) as (_, server):
        assert saved(page, folder, file) == [None, *expected]

        server.send_signal(signal.SIGSTOP)
        page.press(f'Office{Keys.ENTER}')
        page.until_text('#saved', 'not saved')
        server.send_signal(signal.SIGCONT)
        expected[20:24] = ['Office'] * 4
        assert saved(page, folder, file) == [None, *expected]

        kept = file.parent.rename(tmp_path / 'kept')
        file.parent.write_text('A file is in the way of the folder.')
        page.press(f'Shower{Keys.ENTER}')
        page.until_text('#cause', 'cannot be written')
        browser.refresh()
        page.until_text('#saved', 'not saved')
        page.until_text('.visit:last-child', 'Shower')
        file.parent.unlink()
        kept.rename(file.parent)
        assert saved(page, folder, file) == [None, *expected[:24], *['Shower'] * 4]
        assert not page.errors()


def test_cuts_come_after_an_early_name_and_suggestions_wait(chromium, tmp_path, monkeypatch):
    model, file = tmp_path / 'places.model', tmp_path / 'rooms.csv'
    train_places([walk([(name, 4) for name in TAUGHT * 2])], features='sift').save(model)
    folder = write_walk(tmp_path / 'walk', [('Office', 5), ('Kitchen', 5)], seed=1)
    (folder / 'labels.csv').unlink()
    typed, appearance = threading.Event(), cuts.appearance
    monkeypatch.setattr(cuts, 'appearance', lambda frame: typed.wait() and appearance(frame))

    with label_places(folder, file, model=model) as app:
        server = Server(app, 'the-key')
        threading.Thread(target=server.http.serve_forever, args=[0.01], daemon=True).start()
        page = Page(chromium, server.address)
        page.until_text('#step', 'Looking for changes')
        page.press('Stu')
        page.until_saved()
        typed.set()
        page.until_text('#accept', '1 suggested name')
        page.press(f'dy{Keys.ENTER}{Keys.ENTER}')
        assert saved(page, folder, file) == ['Study'] * 5 + [None] * 5
        page.press(f'{Keys.ESCAPE}a')
        page.until_text('#step', 'Every visit has a name')
        assert saved(page, folder, file) == ['Study'] * 5 + ['Kitchen'] * 5
        assert not page.errors()
        server.http.shutdown()
