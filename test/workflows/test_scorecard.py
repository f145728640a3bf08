import numpy as np
import pytest
from counting.scenes import scenes

from mesa_vision import DensityCounter
from mesa_vision.camera.frame import Frame
from mesa_vision.counting.count import Count
from mesa_vision.data.dotted import Dotted
from mesa_vision.places.decision import Answer
from mesa_vision.workflows.scorecard import Published, Scorecard


@pytest.mark.filterwarnings('error')
def test_a_replay_says_when_its_dots_are_model_labelled(tmp_path):
    density = np.zeros((8, 8), np.float32)
    card = Scorecard(DensityCounter('forest').fit(*scenes(range(2))).model_, temporal=False)
    answer = Answer('部屋', 0.9, np.array([0.9, 0.1]))
    published = Published(answer, ['部屋'], Count(1.0, {}, density, None, (8, 8), None), 'ok')
    frame = Frame.of(np.zeros((8, 8), np.uint8), name='a.png')
    for model in 'a detector', '':
        card.add(Dotted(frame, np.ones((1, 2)), suggested_by=model), None, published)
    assert card.scores()['model_labelled'] == 1
    for text in card.summary(), card.write(tmp_path, title='drive').read_text():
        assert '1 of these 2 images are model-labelled' in text
