import numpy as np
import pytest
from mesa_vision.msg import Place, Visit
from rclpy.qos import DurabilityPolicy, QoSProfile
from rig import header, seconds, until
from std_msgs.msg import String
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker

from mesa_vision.camera.frame import Frame
from mesa_vision.places.model import PlaceModel


@pytest.fixture(scope='module')
def model(places):
    return PlaceModel.load(places)


def alone(model, frame):
    return pytest.approx(model.answer(model.evidence(frame)).probabilities, abs=1e-12)


def test_every_output_tells_the_same_room(rig, places, model, frames):
    answers = rig.classifier(places)
    labels, markers = rig.listen(String, 'place/label'), rig.listen(Marker, 'place/marker')
    rig.stereo()(frames[0], 3)
    place = answers.next()
    assert place.header == header(3, 'left_optical')
    assert (place.decision, place.label) == (Place.KNOWN, 'Corridor')
    assert place.categories == [*model.categories, 'unknown']
    assert place.probabilities.tolist() == alone(model, frames[0])
    assert labels.next().data == 'Corridor'
    assert markers.next().text == f'Corridor {place.confidence:.0%}'


def test_a_covered_lens_gets_no_answer(rig, places):
    answers = rig.classifier(places)
    rig.camera('left').send(Frame.of(np.zeros((120, 160), np.uint8)), 1)
    place = answers.next()
    assert (place.decision, place.label) == (Place.ABSTAIN, '')


def test_rewards_and_prior_replace_the_models(rig, places, frames):
    answers = rig.classifier(places, unknown_prior=0.9, **{'rewards.wrong_unknown': 1.5})
    rig.stereo()(frames[0], 1)
    place, model = answers.next(), PlaceModel.load(places)
    model.unknown_prior = 0.9
    assert (place.decision, place.label) == (Place.UNKNOWN, 'unknown')
    assert place.probabilities.tolist() == alone(model, frames[0])


def test_rewards_and_prior_can_be_set_while_running(rig, places, frames):
    answers, send = rig.classifier(places), rig.stereo()
    for name, bad in ('unknown_prior', 1), ('unknown_prior', 'most'), ('rewards.wrong', 5):
        assert not rig.outcome('place_classifier', name, bad).successful
    send(frames[0], 1)
    assert answers.next().label == 'Corridor'
    for name, value in ('unknown_prior', 0.9), ('rewards.no_answer', 3), ('model', str(places)):
        assert rig.outcome('place_classifier', name, value).successful
    send(frames[0], 2)
    place, model = answers.next(), PlaceModel.load(places)
    model.unknown_prior = 0.9
    assert place.decision == Place.ABSTAIN
    assert place.probabilities.tolist() == alone(model, frames[0])


def test_each_change_of_room_is_announced_once_and_kept(rig, places, frames):
    answers, send = rig.classifier(places), rig.stereo()
    latched = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    visits = rig.listen(Visit, 'place/visit', latched)
    labels = []
    for stamp, frame in enumerate([frames[0]] * 20 + [frames[4]] * 12):
        if stamp == 10:  # This starts the stream afresh, in the same room.
            assert rig.outcome('place_classifier', 'model', str(places)).successful
        send(frame, stamp)
        labels.append(answers.next().label)
    first, second = visits.next(), visits.next()
    assert [first.label, second.label] == [labels[0], labels[-1]] == ['Corridor', 'Kitchen']
    assert 19 <= second.start.sec <= seconds(second)
    assert visits.empty()
    assert rig.listen(Visit, 'place/visit', latched).next() == second


@pytest.mark.parametrize('cause', ['nothing', 'jump', 'service', 'parameter'])
def test_the_filter_remembers_a_kitchen_until_it_is_reset(rig, places, model, frames, cause):
    answers, send = rig.classifier(places, temporal=True), rig.stereo()
    for stamp, kitchen in zip([100, 105, 110], frames[3:6]):
        send(kitchen, stamp)
        answers.next()
    if cause == 'service':
        assert until(rig.call(Trigger, 'place_classifier/reset', Trigger.Request()).result).success
    if cause == 'parameter':
        assert rig.outcome('place_classifier', 'temporal', False).successful
    send(frames[0], 0 if cause == 'jump' else 110.2)
    is_fresh = answers.next().probabilities.tolist() == alone(model, frames[0])
    assert is_fresh == (cause != 'nothing')
