import base64
from dataclasses import replace
from html.parser import HTMLParser
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from mesa_vision.camera.frame import Frame
from mesa_vision.counting.mesa.distance import Box
from mesa_vision.data.dotted import Dotted
from mesa_vision.data.sequences.sequence import LabelledFrame
from mesa_vision.evaluation.counting import ImageScore
from mesa_vision.evaluation.places import score_places
from mesa_vision.places.decision import Answer
from mesa_vision.places.explanation import Explanation, TaughtView
from mesa_vision.reports.counting import WORST_IMAGES, Case, CountingReport
from mesa_vision.reports.dots import PICTURES, write_dots_report
from mesa_vision.reports.pictures import SIDE, Canvas
from mesa_vision.reports.places import write_place_report

ODD = '<script>"$\\frac$ & {{ 部屋 }}'
GREY = np.full((6, 60), 100, np.uint8)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.text, self.tags, self.sources = '', set(), []
        self.feed(path.read_text(encoding='utf-8'))
        self.plots = sorted(plot.name for plot in path.parent.glob('*.png'))
        assert not self.tags & {'script', 'link', 'iframe'}
        assert all(source.startswith('data:image/') for source in self.sources)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ('src', 'href')]

    def handle_data(self, text):
        self.text += text


def test_a_dot_is_drawn_where_it_is_in_a_deep_large_image():
    image = np.zeros((2 * SIDE, 4 * SIDE), np.uint16)
    uri = Canvas(image).with_dots(np.array([[1001.5, 201.5]])).uri()
    drawn = cv2.imdecode(np.frombuffer(base64.b64decode(uri.partition(',')[2]), np.uint8), 0)
    assert drawn.shape == (SIDE // 2, SIDE)
    assert np.argwhere(drawn > 100).mean(axis=0) == pytest.approx([50, 250], abs=0.3)


def test_drawing_leaves_the_image_alone():
    image = np.zeros((SIDE, SIDE, 3), np.uint8)
    Canvas(image).with_dots(np.array([[5.0, 5.0]])).with_box(Box(0, 0, 9, 9, 1))
    assert not image.any()


def test_the_dots_report_is_bounded_and_keeps_names_as_text(tmp_path):
    images = [Dotted(Frame.of(GREY, name=f'{n}.png'), np.ones((2, 2))) for n in range(5000)]
    images[7] = Dotted(Frame.of(GREY, name=ODD), np.ones((9, 2)))
    images[8] = Dotted(Frame.of(GREY, name='bare\udce9.png'), None)
    path, unreadable = write_dots_report(tmp_path, title=ODD, images=images)
    page = Page(path)
    assert f'{ODD} · 9 dots' in page.text
    assert 'bare?.png' in page.text
    assert (unreadable, page.plots) == ([], ['dots_per_image.png'])
    assert len(page.sources) <= PICTURES + 1
    assert path.stat().st_size < 500_000


def add(report, score, labels=None):
    image = Dotted(Frame.of(GREY, name=score.name), np.ones((2, 2)), labels=labels)
    report.add(image, score.status, score.reason, Case(score, np.zeros((2, 15)), GREY > 0))


def test_a_class_that_is_no_better_than_a_guess_is_named_with_the_advice(tmp_path):
    report = CountingReport(SimpleNamespace(classes=('cup', ODD), training={'advice': 'Dot more.'}))
    good = ImageScore('a.png', 10, 11, Box(1, 1, 4, 30, 1), guess=5)
    add(report, replace(good, classes={'cup': good, ODD: replace(good, guess=10)}), ('cup', ODD))
    assert report.summary()['classes']['cup'].keys() == report.summary().keys() - {'classes'}
    for text in report.describe(), Page(report.write(tmp_path, title='')).text:
        assert f'no better than a constant guess for {ODD}.' in text
        assert 'Dot more.' in text


def test_the_least_familiar_frames_are_the_ones_to_dot_next(tmp_path):
    report = CountingReport()
    for name, unlikeness in ('usual.png', 0.5), ('odd.png', 1.5), (ODD, 3):
        status = 'ok' if unlikeness < 1 else 'unfamiliar'
        score = ImageScore(name, 10, 11, Box(1, 1, 4, 30, 1), 9, 13, status, 'dark', unlikeness)
        add(report, score)
    report.add(
        Dotted(Frame(None, name='black.png', source='hall'), None), 'no_view', 'covered', None
    )
    text = Page(report.write(tmp_path, title=ODD)).text
    to_dot = text.partition('Frames to dot next')[2].partition('Worst images')[0]
    assert to_dot.index(ODD) < to_dot.index('odd.png')
    assert 'usual.png' not in to_dot
    for said in 'black.png in hall: covered', '9.0 to 13.0', '50% unfamiliar', '100%of ok frames':
        assert said in text


def test_the_counting_report_shows_the_worst_first(tmp_path):
    report = CountingReport()
    for index in range(3000):
        name, error = {40: (ODD, -7), 2000: ('second.png', 5)}.get(index, ('fine.png', 0.5))
        score = ImageScore(name, 10, 10 + error, Box(1, 1, 4, 30, error))
        add(report, score)
    path = report.write(tmp_path, title=ODD)
    page = Page(path)
    worst = page.text.partition('Worst images')[2]
    assert 0 < worst.index(ODD) < worst.index('second.png') < worst.index('fine.png')
    assert page.plots == ['error_by_image.png', 'predicted_against_true.png']
    assert len(page.sources) == 2 + 2 * WORST_IMAGES
    assert path.stat().st_size < 600_000


@pytest.mark.filterwarnings('error')
def test_the_place_report_decodes_only_the_frames_that_it_shows(tmp_path):
    categories = [ODD, 'Hall']
    truths = [ODD, ODD, ODD, 'Hall', 'Garage', None]
    said = [('Hall', 0.6), ('Hall', 0.9), ('', 0.4), ('Hall', 1.0), (ODD, 0.95), (ODD, 1.0)]
    task1 = [Answer(label, confidence, np.ones(3) / 3) for label, confidence in said]
    task2 = [Answer('', 0.0, np.ones(3) / 3)] * 6
    scores = {
        task: score_places(categories, truths, answers)
        for task, answers in (('task1', task1), ('task2', task2))
    }
    frames = [LabelledFrame(Frame.of(GREY, name=f'{n}.png', source='a/tour')) for n in range(6)]
    frames[0] = LabelledFrame(Frame(pytest.fail))
    why = Explanation(task1[0], [TaughtView('Hall', ODD, '7.png', 1.5, 0.25)], np.array([[0, 2.0]]))
    results = {'truths': truths, 'task1': task1, 'task2': task2, 'scores': scores}
    results |= {'seconds': np.arange(6) * 0.2, 'visits': [], 'explain': lambda _: why}
    page = Page(
        write_place_report(tmp_path, title=ODD, categories=categories, frames=frames, **results)
    )
    assert '-2 of 6' in page.text
    assert 0 < page.text.index('Garage, a new category') < page.text.index('tour 1.png')
    assert f'Hall, distance 0.25: {ODD} 7.png, stamp 1.500' in page.text
    assert '50% of the picture is new' in page.text
    assert f'{ODD} (0.95)' in page.text
    assert (page.plots, len(page.sources)) == (['confusion.png', 'time_line.png'], 4)
