import json
import threading
from http.client import HTTPConnection

import cv2
import numpy as np
import pytest

from mesa_vision.counting.settings import Settings
from mesa_vision.errors import InputError
from mesa_vision.labelling.count_page import count_app, label_counts
from mesa_vision.labelling.server import listen

ADD = {'number': 1, 'frame': 0, 'add': [[5, 6]]}


@pytest.fixture
def server(tmp_path):
    folder = tmp_path / 'data'
    folder.mkdir()
    cv2.imwrite(str(folder / 'a.png'), np.arange(90_000, dtype=np.uint16).reshape(30, 3000) % 999)
    (folder / 'b.png').write_bytes(b'no picture')
    (tmp_path / 'private.txt').write_text('private')
    with label_counts(folder, settings=Settings(features='forest')) as labelling:
        server = listen(count_app(labelling, 'data', 'the-key'))
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


def ask(server, path, changes=None, tab='one', **headers):
    connection = HTTPConnection(*server.socket.getsockname())
    body = changes and json.dumps({'tab': tab, 'changes': changes})
    headers = {'Content-Type': 'application/json', **headers}
    connection.request('POST' if body else 'GET', path, body, headers)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def test_it_listens_on_the_loopback_and_names_a_port_that_is_taken(server):
    host, port = server.socket.getsockname()
    assert host == '127.0.0.1'
    with pytest.raises(InputError, match=f'cannot listen on port {port}'):
        listen(server.app, port)


def test_other_hosts_origins_and_runs_are_refused(server, tmp_path):
    for headers in (
        {'Host': 'elsewhere.invalid'},
        {'Host': '127.0.0.1.elsewhere.invalid'},
        {'Origin': 'http://elsewhere.invalid'},
        {'Origin': 'http://127.0.0.1:1'},
        {'Origin': 'null'},
        {'Sec-Fetch-Site': 'cross-site'},
        {'Sec-Fetch-Site': 'same-site'},
    ):
        assert ask(server, '/changes', [ADD], **headers).status == 403
        assert ask(server, '/pictures/run/full/0', **headers).status == 403
    assert ask(server, '/changes', [ADD], **{'Content-Type': 'text/plain'}).status in (400, 415)
    assert ask(server, '/changes?key=another', [ADD]).status == 409
    assert not list(tmp_path.rglob('*.csv'))
    page = ask(server, '/', Host='localhost:8000')
    assert page.status == 200
    assert "default-src 'self'" in page.headers['Content-Security-Policy']


def test_only_the_page_and_the_frames_are_served(server):
    for path in (
        '/a.png',
        '/../private.txt',
        '/static/../server.py',
        '/static/%2e%2e/server.py',
        '/pictures/run/full/2',
        '/pictures/run/full/-1',
        '/pictures/run/full/../../private.txt',
        '/state?frame=-1',
    ):
        assert ask(server, path).status == 404, path


def test_pictures_come_reduced_and_stretched_or_with_the_cause(server):
    response = ask(server, '/pictures/run/preview/0')
    picture = cv2.imdecode(np.frombuffer(response.body, np.uint8), cv2.IMREAD_UNCHANGED)
    assert (picture.shape[1], picture.dtype) == (2048, np.uint8)
    assert picture.max() > 250
    assert response.headers['X-Frame-Size'] == '3000 30'
    assert 'b.png' in json.loads(ask(server, '/pictures/run/preview/1').body)['error']


def test_a_change_that_is_sent_again_is_applied_once(server, tmp_path):
    ask(server, '/changes', [ADD])
    ask(server, '/changes', [{'number': 1, 'frame': 0, 'remove': [[5, 6]]}], tab='two')
    ask(server, '/changes', [ADD, {'number': 2, 'frame': 0, 'add': [[7, 8]]}])
    assert (tmp_path / 'data' / 'a.csv').read_text() == 'x,y,not finished\n7.0,8.0\n'


@pytest.mark.parametrize(
    'fields',
    [{'add': [[1]]}, {'add': [[np.nan, 1]]}, {'part': [5, 5, 5, 9]}, {'finished': 'no'}],
)
def test_a_malformed_change_writes_nothing(server, tmp_path, fields):
    response = ask(server, '/changes', [ADD | fields])
    assert response.status == 400 or json.loads(response.body)['refused']
    assert not list(tmp_path.rglob('*.csv'))
