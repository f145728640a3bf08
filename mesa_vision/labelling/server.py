"""A web server that only this machine's browser can use, and only through our own page."""

from __future__ import annotations

import hashlib
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, jsonify, render_template, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import BaseWSGIServer, make_server

from mesa_vision.errors import InputError

HOST = '127.0.0.1'
MAX_REQUEST_BYTES = 64 * 2**20

_HEADERS = {
    'Content-Security-Policy': "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    'Cross-Origin-Resource-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
}


def page_app(page: str, key: str) -> Flask:
    """An application that serves one page of templates/ at its root. `key` is from `data_key`."""

    def refuse_old_tabs() -> None:
        if request.args.get('key', key) != key:
            abort(409, 'the server now labels other data, so reload this page')

    app = Flask(__name__)
    app.config['MAX_CONTENT_LENGTH'] = MAX_REQUEST_BYTES
    app.add_url_rule('/', 'page', lambda: render_template(page))
    app.before_request(_refuse_other_sites)
    app.before_request(refuse_old_tabs)
    app.after_request(_add_headers)
    for expected in InputError, OSError:
        app.register_error_handler(expected, lambda error: (jsonify(error=str(error)), 422))
    app.register_error_handler(HTTPException, _explain)
    return app


def listen(app: Flask, port: int = 0) -> BaseWSGIServer:
    """Take a port, or any free one for 0. The caller runs `serve_forever`."""
    logging.getLogger('werkzeug').setLevel(logging.ERROR)
    try:
        listener = socket.create_server((HOST, port))
    except (OSError, OverflowError) as error:
        raise InputError(f'cannot listen on port {port} ({error}): choose another') from error
    with listener:
        return make_server(HOST, port, app, threaded=True, fd=listener.fileno())


def address(server: BaseWSGIServer) -> str:
    """Where the page is."""
    return f'http://{HOST}:{server.socket.getsockname()[1]}/'


def data_key(paths: Iterable[Path], settings: object) -> str:
    """Stands for what is being labelled, so that a tab left open cannot edit a later run's data."""
    return hashlib.sha256(os.fsencode(repr([*map(Path.resolve, paths), settings]))).hexdigest()[:16]


def add_changes(app: Flask, apply: Callable[[str, dict[str, Any]], None]) -> None:
    """Take numbered changes at /changes. A tab may send one twice, but it is applied once."""
    lock, applied = threading.Lock(), dict[str, int]()

    @app.post('/changes')
    def changes() -> Response:
        body: Any = request.get_json()
        refused = []
        try:
            with lock:
                for change in body['changes']:
                    if change['number'] > applied.get(body['tab'], 0):
                        try:
                            apply(body['tab'], change)
                        except (InputError, OSError) as error:
                            refused.append(str(error))
                        applied[body['tab']] = change['number']
        except (KeyError, TypeError, ValueError) as error:
            abort(400, f'not a list of changes: {error!r}')
        return jsonify(refused=refused)


def frame_index(value: object, length: int) -> int:
    """Check a frame's number. Pages name frames by nothing else, so they can name no file."""
    if type(value) is not int or not 0 <= value < length:
        abort(404, f'there is no frame {value!r}')
    return value


def _refuse_other_sites() -> None:
    """Any website can make a browser send requests here, even under the site's own host name."""
    host = request.headers.get('Host', '')
    if host.partition(':')[0] not in (HOST, 'localhost'):
        abort(403, f'this server answers only to {HOST}')
    other_origin = request.headers.get('Origin', f'http://{host}') != f'http://{host}'
    other_site = request.headers.get('Sec-Fetch-Site', 'none') not in ('none', 'same-origin')
    if other_origin or (other_site and request.path != '/'):  # A link may lead to the page.
        abort(403, 'this server answers only its own page')


def _explain(error: HTTPException) -> tuple[Response, int]:
    cause = getattr(error, 'original_exception', None)
    return jsonify(error=repr(cause) if cause else error.description), error.code or 500


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault('Cache-Control', 'no-store')
    return response
