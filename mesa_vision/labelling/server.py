"""The web server of both pages. It answers only this machine, and only under a secret address."""

from __future__ import annotations

import hashlib
import logging
import os
import secrets
import socket
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import platformdirs
from flask import Flask, Response, abort, jsonify, render_template, request
from werkzeug.exceptions import HTTPException
from werkzeug.middleware.dispatcher import DispatcherMiddleware
from werkzeug.serving import make_server
from werkzeug.utils import redirect

from mesa_vision.data.atomic import atomic_write
from mesa_vision.errors import InputError

log = logging.getLogger(__name__)

T = TypeVar('T')

HOST = '127.0.0.1'
MAX_REQUEST_BYTES = 64 * 2**20

_HEADERS = {
    'Content-Security-Policy': "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    'Cross-Origin-Resource-Policy': 'same-origin',
    'Referrer-Policy': 'same-origin',
    'X-Content-Type-Options': 'nosniff',
}


class Server:
    """Serves a page at `address`, which holds a secret token. `port` 0 leaves the choice to it.

    A browser keeps unsaved edits under the page's address. So the port and the token are stored,
    and a later run on the same data takes the same address, where those edits then arrive.
    """

    def __init__(self, app: Flask, key: str, port: int = 0) -> None:
        logging.getLogger('werkzeug').setLevel(logging.ERROR)
        app.jinja_env.globals['key'] = key
        file = platformdirs.user_state_path('mesa_vision') / 'labelling' / f'{key}.json'
        last_port, token = _last_address(file)
        with _listen(port, last_port) as listener:
            self.port = listener.getsockname()[1]
            mounted = DispatcherMiddleware(self._without_token, {f'/{token}': app})
            self.http = make_server(HOST, self.port, mounted, threaded=True, fd=listener.fileno())
        self.address = f'http://{HOST}:{self.port}/{token}/'
        self._token, self._tickets = token, set[str]()
        if last_port not in (0, self.port):
            log.info('If a page on port %d has unsaved edits, run again with that port', last_port)
        _store_address(file, self.port, token)

    def single_use_address(self) -> str:
        """An address that leads to the page once, for a command line that other users can see."""
        self._tickets.add(ticket := f'/{secrets.token_hex(16)}')
        return f'http://{HOST}:{self.port}{ticket}'

    def _without_token(self, environ: Any, start_response: Any) -> Iterable[bytes]:
        try:
            self._tickets.remove(environ['PATH_INFO'])
        except KeyError:
            advice = 'this is not the address that the running labelling command printed'
            return Response(advice, 403, mimetype='text/plain')(environ, start_response)
        return redirect(self.address)(environ, start_response)


def data_key(paths: Iterable[Path], options: object) -> str:
    """Identifies what is being labelled, so that edits reach only the data they were made for."""
    return hashlib.sha256(os.fsencode(repr([*map(Path.resolve, paths), options]))).hexdigest()[:16]


def page_app(template: str) -> Flask:
    """An application that serves one page of templates/ at its root."""
    app = Flask(__name__)
    app.config['MAX_CONTENT_LENGTH'] = MAX_REQUEST_BYTES
    app.add_url_rule('/', 'page', lambda: render_template(template))
    app.before_request(_refuse_other_sites)
    app.after_request(_add_headers)
    for expected in InputError, OSError:
        app.register_error_handler(expected, lambda error: _explain(str(error), 422))
    app.register_error_handler(HTTPException, _explain_status)
    return app


class _Sync(msgspec.Struct):
    """What a page sends a few times a second. `run` and `digest` say what it has already."""

    edits: dict[str, dict[str, Any]]
    query: dict[str, Any]
    run: str = ''
    digest: str = ''


def add_sync(
    app: Flask,
    data: dict[str, Any],
    save: Callable[[dict[str, Any]], None],
    state: Callable[[dict[str, Any]], object],
) -> None:
    """Add /sync, which saves a page's edits in order and answers with the state after them.

    The page sends an edit until an answer lists it as saved. One that fails holds back the later
    edits of its frame. `data` is what stays the same while this server runs.
    """
    run, lock, saved = secrets.token_hex(8), threading.Lock(), set[str]()

    @app.post('/sync')
    def sync() -> Response:
        asked = decoded(request.get_json(), _Sync)
        refusals: dict[str, str] = {}
        with lock:
            for identity, edit in asked.edits.items():
                if identity not in saved and (frame := str(edit.get('frame'))) not in refusals:
                    try:
                        save(edit)
                        saved.add(identity)
                    except (InputError, OSError) as error:
                        refusals[frame] = str(error)
            now = state(asked.query)
        digest = hashlib.sha256(repr(now).encode()).hexdigest()
        return jsonify(
            saved=[identity for identity in asked.edits if identity in saved],
            refusal=next(iter(refusals.values()), ''),
            run=run,
            data=None if asked.run == run else data,
            digest=digest,
            state=None if asked.digest == digest else now,
        )


def decoded(sent: object, kind: type[T]) -> T:
    """Check what a page sent against a type."""
    try:
        return msgspec.convert(sent, kind)
    except msgspec.ValidationError as error:
        raise InputError(f'the page sent something unexpected: {error}') from error


class FrameIndex:
    """Pages call frames by name, which still holds after a restart with more pictures."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = list(names)
        self.indices = {name: index for index, name in enumerate(names)}

    def __getitem__(self, name: str) -> int:
        if name not in self.indices:
            raise InputError(f'the input no longer has the frame {name}')
        return self.indices[name]


def _listen(port: int, last_port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port or last_port))
    except (OSError, OverflowError) as error:
        if not port:
            return socket.create_server((HOST, 0))
        raise InputError(f'cannot listen on port {port} ({error}): choose another') from error


def _last_address(file: Path) -> tuple[int, str]:
    try:
        return msgspec.json.decode(file.read_bytes(), type=tuple[int, str])
    except (OSError, msgspec.DecodeError):
        return 0, secrets.token_hex(16)


def _store_address(file: Path, port: int, token: str) -> None:
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(file, overwrite=True) as opened:
            opened.write(msgspec.json.encode((port, token)))
    except (InputError, OSError) as error:
        log.warning('%s, so edits that wait when this server stops cannot be saved later', error)


def _refuse_other_sites() -> None:
    """Any website can make a browser send requests here, even under the site's own host name."""
    host = request.headers.get('Host', '')
    if host.partition(':')[0] not in (HOST, 'localhost'):
        abort(403, f'this server answers only to {HOST}')
    other_origin = request.headers.get('Origin', f'http://{host}') != f'http://{host}'
    other_site = request.headers.get('Sec-Fetch-Site', 'none') not in ('none', 'same-origin')
    if other_origin or (other_site and request.path != '/'):  # A link may lead to the page.
        abort(403, 'this server answers only its own page')


def _explain(cause: str, status: int) -> Response:
    return Response(cause.encode(errors='replace'), status, mimetype='text/plain')


def _explain_status(error: HTTPException) -> Response:
    cause = getattr(error, 'original_exception', None)
    return _explain(repr(cause) if cause else str(error.description), error.code or 500)


def _add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault('Cache-Control', 'no-store')
    return response
