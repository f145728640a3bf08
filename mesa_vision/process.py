"""Settings for a process of our own, which the library must not impose on its caller."""

import atexit
import gc
import io
import os
import sys

INTERRUPTED = 130


def prepare_process() -> None:
    """Call this once, as the command line or a node starts."""
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each
    # frame's arrays are paged in anew, which takes a quarter of the time.
    bytes(30_000_000)
    # Searching numba's objects for garbage, as it loads and at exit, is a third of a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # A damaged file gets our message, without the decoders' own.
    os.environ.setdefault('OPENCV_FFMPEG_LOGLEVEL', '-8')
    os.environ.setdefault('OPENCV_LOG_LEVEL', 'SILENT')
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='surrogateescape')  # A file's name need not be UTF-8.
