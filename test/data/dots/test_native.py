import cv2
import numpy as np
import pytest

from mesa_vision.data.dots.marks import Notes
from mesa_vision.data.dots.native import write_dots
from mesa_vision.data.dotted import read_dotted
from mesa_vision.errors import InputError

DOTS = [[3.5, 4], [40, 30.25]]


@pytest.fixture
def path(tmp_path):
    cv2.imwrite(str(tmp_path / 'a.png'), np.zeros((48, 64), np.uint8))
    return tmp_path / 'a.csv'


def read(path):
    (image,) = read_dotted(path.parent, required=False)
    return image


def test_finished_dots_are_a_plain_table(path):
    assert read(path).dots is None
    write_dots(path, DOTS)
    assert path.read_text() == 'x,y\n3.5,4.0\n40.0,30.25\n'
    assert read(path).dots.tolist() == DOTS


@pytest.mark.parametrize('dots', [DOTS, []])
def test_an_unfinished_frame_is_not_labelled(path, dots, caplog):
    write_dots(path, dots, Notes(finished=False))
    (image,) = read_dotted(path.parent)
    assert (image.dots, image.draft.tolist()) == (None, dots)
    assert 'not finished, and so not used: a.png' in caplog.text


def test_only_the_dots_in_a_finished_rectangle_count(path):
    write_dots(path, DOTS, Notes(part=(-0.5, 0, 20, 20)))
    image = read(path)
    assert image.part == (-0.5, 0, 20, 20)
    assert (image.dots.tolist(), image.draft.tolist()) == (DOTS[:1], DOTS[1:])


@pytest.mark.parametrize('edges', ['1 2 3', '5 5 1 9', '0 0 inf 9', ''])
def test_a_rectangle_that_cannot_be_meant_is_refused(path, edges):
    path.write_text(f'x,y,finished within: {edges}\n')
    with pytest.raises(InputError, match='left top right bottom'):
        read(path)


def test_a_rectangle_outside_the_image_is_refused(path):
    write_dots(path, [], Notes(part=(100, 0, 200, 20)))
    with pytest.raises(InputError, match='rectangle lies outside'):
        read(path)


def test_notes_may_be_respelled(path):
    path.write_text('X;Y;Not_Finished\n1;2;\n')
    assert read(path).dots is None


def test_suggestions_name_their_model_and_never_replace_a_users_edit(path):
    notes = Notes(suggested_by='OWLv2, "pear; green"')
    write_dots(path, [], notes)
    write_dots(path, DOTS, notes)
    assert read(path).suggested_by == notes.suggested_by
    write_dots(path, DOTS[:1], overwrite=True)
    with pytest.raises(InputError, match='would be overwritten'):
        write_dots(path, DOTS, notes)
    assert read(path).suggested_by == ''


def test_corrections_win_over_other_files_and_suggestions_lose(path):
    path.with_name('all.csv').write_text('image,x,y\na.png,1,1\n')
    write_dots(path, DOTS, Notes(suggested_by='a model'))
    assert read(path).dots.tolist() == [[1, 1]]
    write_dots(path, [], Notes(overrides=True))
    assert read(path).dots.tolist() == []
