import json
import os
import threading
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest
from flask import Flask

from mesa_vision.counting.settings import Settings
from mesa_vision.errors import InputError
from mesa_vision.labelling.count_page import label_counts
from mesa_vision.labelling.server import Server

ADD = {'frame': 'a.png', 'add': [[5, 6, 'object']]}


@pytest.fixture
def server(tmp_path):
    folder = tmp_path / 'data'
    folder.mkdir()
    cv2.imwrite(str(folder / 'a.png'), np.arange(90_000, dtype=np.uint16).reshape(30, 3000) % 999)
    (folder / 'b.png').write_bytes(b'no picture')
    (tmp_path / 'private.txt').write_text('private')
    with label_counts(folder, settings=Settings(features='forest')) as (app, _):
        server = Server(app, 'the-key')
        thread = threading.Thread(target=server.http.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.http.shutdown()
        thread.join()


def ask(server, path, edits=None, **headers):
    """A path that does not start with a slash is under the server's secret address."""
    connection = HTTPConnection('127.0.0.1', server.port)
    path = path if path.startswith('/') else urlsplit(server.address).path + path
    body = edits and json.dumps({'edits': edits, 'query': {}})
    headers = {'Content-Type': 'application/json', **headers}
    connection.request('POST' if body else 'GET', path, body, headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def test_it_listens_on_the_loopback_and_names_a_port_that_is_taken(server):
    assert server.http.socket.getsockname() == ('127.0.0.1', server.port)
    with pytest.raises(InputError, match=f'cannot listen on port {server.port}'):
        Server(Flask(__name__), 'the-key', server.port)


def test_without_the_token_nothing_is_read_or_written(server, tmp_path):
    for path in '/', '/pictures/run/full/0', '/static/count.js', '/other/pictures/run/full/0':
        assert ask(server, path).status == 403
    assert ask(server, '/sync', {'1': ADD}).status == 403
    assert not list(tmp_path.rglob('*.csv'))
    (stored,) = Path(os.environ['XDG_STATE_HOME']).rglob('*.json')
    assert stored.parent.stat().st_mode & 0o077 == 0


def test_the_address_for_the_browsers_command_line_works_once(server):
    path = urlsplit(server.single_use_address()).path
    assert ask(server, path).headers['Location'] == server.address
    assert ask(server, path).status == 403


def test_only_a_run_on_the_same_data_gets_the_same_address():
    addresses = []
    for key in 'one', 'other', 'one':
        server = Server(Flask(__name__), key)
        server.http.server_close()
        addresses.append(urlsplit(server.address))
    assert addresses[0] == addresses[2]
    assert addresses[0].path != addresses[1].path


def test_other_hosts_and_origins_are_refused(server, tmp_path):
    for headers in (
        {'Host': 'elsewhere.invalid'},
        {'Host': '127.0.0.1.elsewhere.invalid'},
        {'Origin': 'http://elsewhere.invalid'},
        {'Origin': 'http://127.0.0.1:1'},
        {'Origin': 'null'},
        {'Sec-Fetch-Site': 'cross-site'},
        {'Sec-Fetch-Site': 'same-site'},
    ):
        assert ask(server, 'sync', {'1': ADD}, **headers).status == 403
        assert ask(server, 'pictures/run/full/0', **headers).status == 403
    assert ask(server, 'sync', {'1': ADD}, **{'Content-Type': 'text/plain'}).status in (400, 415)
    assert not list(tmp_path.rglob('*.csv'))
    page = ask(server, '', Host='localhost:8000')
    assert page.status == 200
    assert "default-src 'self'" in page.headers['Content-Security-Policy']


def test_only_the_page_and_the_frames_are_served(server):
    for path in (
        'a.png',
        '../private.txt',
        'static/../server.py',
        'static/%2e%2e/server.py',
        'pictures/run/full/2',
        'pictures/run/full/-1',
        'pictures/run/full/../../private.txt',
    ):
        assert ask(server, path).status == 404, path


def test_pictures_come_reduced_and_stretched_or_with_the_cause(server):
    response = ask(server, 'pictures/run/preview/0')
    picture = cv2.imdecode(np.frombuffer(response.body, np.uint8), cv2.IMREAD_UNCHANGED)
    assert (picture.shape[1], picture.dtype) == (2048, np.uint8)
    assert picture.max() > 250
    assert response.headers['X-Frame-Size'] == '3000 30'
    assert 'b.png' in ask(server, 'pictures/run/preview/1').body.decode()


def test_an_edit_that_is_sent_again_is_applied_once(server, tmp_path):
    ask(server, 'sync', {'1': ADD})
    ask(server, 'sync', {'2': {'frame': 'a.png', 'remove': ADD['add']}})
    answer = ask(server, 'sync', {'1': ADD, '3': ADD | {'add': [[7, 8, 'object']]}})
    assert json.loads(answer.body)['saved'] == ['1', '3']
    assert (tmp_path / 'data' / 'a.csv').read_text() == 'x,y,not finished\n7.0,8.0\n'


@pytest.mark.parametrize(
    'fields',
    [
        {'add': [[1]]},
        {'add': [[np.nan, 1, 'object']]},
        {'add': [[1, 1, 'a\x1b']]},
        {'part': [5, 5, 5, 9]},
        {'finished': 'no'},
    ],
)
def test_a_refused_edit_holds_back_only_the_later_ones_of_its_frame(server, tmp_path, fields):
    edits = {'1': ADD | fields, '2': ADD, '3': ADD | {'frame': 'b.png'}}
    answer = json.loads(ask(server, 'sync', edits).body)
    assert answer['refusal']
    assert answer['saved'] == ['3']
    assert [file.name for file in tmp_path.rglob('*.csv')] == ['b.csv']
