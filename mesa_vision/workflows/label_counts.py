"""One run of `count label`: the dots, the model that learns from them, and saving a model."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from mesa_vision.camera.options import DEFAULT_OPTIONS, FrameOptions
from mesa_vision.counting.settings import Settings
from mesa_vision.data.dotted import read_dotted
from mesa_vision.data.outputs import check_outputs
from mesa_vision.errors import InputError
from mesa_vision.workflows.count_data import as_mounted
from mesa_vision.workflows.count_train import train_from_files
from mesa_vision.workflows.label_dots import Annotations, Change
from mesa_vision.workflows.label_folder import FrameFolder, is_image_folder, open_frame_folder
from mesa_vision.workflows.label_learner import Learner

if TYPE_CHECKING:
    from mesa_vision.counting.progress import Round

log = logging.getLogger(__name__)

MODEL_NAME = 'counter.model'


class _CancelledError(Exception):
    """The program is ending."""


class CountLabelling:
    """The state behind the page. `revision` changes whenever there is something new to show."""

    def __init__(self, folder: FrameFolder, model_file: Path, settings: Settings) -> None:
        self.folder, self.model_file, self.settings = folder, model_file, settings
        self.annotations = Annotations(folder)
        self.learner = Learner(self.annotations, settings, self._announce)
        self.revision, self._revisions = 0, count(1)
        self.saving = 'idle'
        """Or 'running', 'saved' or 'failed'."""
        self.saving_note = ''
        """The stage of training, the saved model's summary, or the cause of the failure."""
        self._saver: threading.Thread | None = None
        self._lock, self._closing = threading.Lock(), False

    def change(self, index: int, change: Change) -> None:
        """Save an edit, and have the model learn from it if the frame is finished."""
        self.annotations.change(index, change)
        self.learner.notice()
        self._announce()

    def save_model(self) -> None:
        """Start `count train` on the folder, unless it is running."""
        with self._lock:
            if self.saving != 'running':
                self._report('running', 'reading')
                self._saver = threading.Thread(target=self._train, name='saver', daemon=True)
                self._saver.start()

    def close(self) -> None:
        """End the work in the background. A model that is still training is not saved."""
        self._closing = True
        self.learner.stop()
        if self._saver:
            self._saver.join()

    def _train(self) -> None:
        try:
            model = train_from_files(
                [self.folder.path],
                self.model_file,
                self.settings,
                label=self.folder.label,
                on_round=self._on_round,
            )
        except _CancelledError:
            log.warning('%s: not saved, because training was interrupted', self.model_file)
        except Exception as error:  # The page must not wait for ever.
            expected = isinstance(error, InputError | OSError | MemoryError)
            log.error('%s: not saved: %s', self.model_file, error, exc_info=not expected)
            self._report('failed', str(error) or repr(error))
        else:
            log.info('%s: %s', self.model_file, model.summary())
            self._report('saved', model.summary())

    def _on_round(self, done: Round) -> None:
        if self._closing:
            raise _CancelledError
        if done.stage != self.saving_note:
            self._report('running', done.stage)

    def _report(self, saving: str, note: str) -> None:
        self.saving, self.saving_note = saving, note
        self._announce()

    def _announce(self) -> None:
        self.revision = next(self._revisions)


@contextmanager
def label_counts(
    source: Path,
    output: Path | None = None,
    options: FrameOptions = DEFAULT_OPTIONS,
    settings: Settings | None = None,
    *,
    model_file: Path | None = None,
    label: str | None = None,
) -> Iterator[CountLabelling]:
    """Open a folder, a video or a bag for labelling, and learn while the block lasts."""
    with open_frame_folder(source, output, options, label) as folder:
        if model_file:
            check_outputs([(model_file, 'counter')])
        model_file = model_file or folder.path / MODEL_NAME
        labelling = CountLabelling(folder, model_file, settings or Settings())
        if is_image_folder(source) and source.resolve() != folder.path.resolve():
            dotted = read_dotted(source, label=label, required=False)
            labelling.annotations.copy_from(as_mounted(dotted, options))
        labelling.learner.start()
        try:
            yield labelling
        finally:
            labelling.close()
