"""The mapper in a namespace, with no remapping, beside another robot on the global TF."""

import html
from dataclasses import replace

import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from hall import MOUNT, ROUTE, look
from mesa_vision.msg import Objects, Sighting
from nodes.test_room_mapper import LATCHED, ask, latest, talker, tf
from rig import header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from mesa_vision.camera.frame import Frame
from mesa_vision.camera.poses import OPTICAL, mounted
from mesa_vision.demo.robot import planar
from mesa_vision.mapping.sighting import sight
from mesa_vision.nodes.room_mapper import RoomMapper
from mesa_vision.nodes.room_mapper_messages import sighting_message


def drive(rig, poses, *, prefix='', scale=1, ahead=0, rate=1):
    """The images name the camera's body frame, which is named after the test's namespace."""
    camera = f'{rig.namespace[1:]}_camera'
    body = mounted(*MOUNT) @ OPTICAL.T
    talker(rig, TFMessage, f'{prefix}tf_static', LATCHED)(tf(0, 'base_link', camera, body))
    other, own = talker(rig, TFMessage, '/tf'), talker(rig, TFMessage, f'{prefix}tf')
    send = talker(rig, Sighting, 'density/sighting')
    for index, pose in enumerate(poses):
        seconds, (frame, _, count) = 100 + index / rate, look(pose)
        own(tf(seconds, 'map', 'base_link', planar(*pose)))
        if not prefix:
            other(tf(seconds + 0.001, 'map', 'base_link', planar(50, 50, 0)))
        frame = replace(frame, depth=Frame.of(scale * frame.depth()).left)
        send(sighting_message(header(seconds + ahead, camera), sight(frame, count)))


@pytest.mark.parametrize('prefix', ['', '/'], ids=['as Nav2 remaps it', 'global'])
def test_it_follows_the_tf_of_its_own_robot(rig, tmp_path, prefix):
    rig.spin(RoomMapper(**rig.options({'output': tmp_path})))
    pose = 2.9, 2.0, np.pi / 2
    drive(rig, [pose] * 30, prefix=prefix, rate=15)
    found = latest(rig, Objects, 'objects', lambda m: len(m.objects) >= 5).objects
    assert all(0 < each.x < 6 and 2 < each.y < 8 for each in found)
    rig.status('room_mapper', lambda status: status['message'] == 'ok')


@pytest.mark.parametrize(
    ('fault', 'words'),
    [({'scale': 4}, '--depth-unit 0.00025'), ({'ahead': 1}, '--clock-offset -1')],
)
def test_a_fault_reaches_the_log_the_diagnostics_and_the_report(rig, tmp_path, capfd, fault, words):
    rig.spin(RoomMapper(**rig.options({'output': tmp_path})))
    drive(rig, ROUTE[:25], **fault)
    status = rig.status('room_mapper', lambda status: words in status['message'])
    assert status['level'] == DiagnosticStatus.WARN
    assert words in capfd.readouterr().err
    assert ask(rig, Trigger, 'save').success
    assert words in html.unescape((tmp_path / 'index.html').read_text())
    assert not latest(rig, Objects, 'objects', lambda m: m.header.stamp.sec > 120).objects
