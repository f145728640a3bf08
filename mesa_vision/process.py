"""Settings for a process of our own, which the library must not impose on its caller."""

import _thread
import atexit
import gc
import io
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import threadpool_limits

INTERRUPTED = 130


def prepare_process() -> None:
    """Call this once, as the command line or a node starts."""
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise each
    # frame's arrays are paged in anew, which takes a quarter of the time.
    bytes(30_000_000)
    # Searching numba's objects for garbage, as it loads and at exit, is a third of a short run.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    # Our own threads fill the cores, and OpenBLAS's would spin beside them after every product.
    # The variable serves the libraries that are yet to load.
    os.environ['OPENBLAS_NUM_THREADS'] = '1'
    threadpool_limits(1, 'blas')
    # PyTorch's threads would spin too, and train many times slower beside any other busy program.
    os.environ.setdefault('OMP_WAIT_POLICY', 'PASSIVE')
    # A damaged file gets our message, without the decoders' own.
    os.environ.setdefault('OPENCV_FFMPEG_LOGLEVEL', '-8')
    os.environ.setdefault('OPENCV_LOG_LEVEL', 'SILENT')
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors='surrogateescape')  # A file's name need not be UTF-8.


@contextmanager
def interruptible() -> Iterator[None]:
    """Make Ctrl-C and SIGTERM end the block with KeyboardInterrupt, wherever they strike.

    Compiled code turns that exception into others, such as numba's SystemError. Callbacks and
    finalisers print it and carry on.
    """
    interrupted = False

    def interrupt(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    def on_unraisable(lost: Any) -> None:
        if isinstance(lost.exc_value, KeyboardInterrupt):
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        elif not interrupted:
            print_unraisable(lost)

    # A shell has its background jobs ignore Ctrl-C, and so they should.
    ignoring = signal.getsignal(signal.SIGINT) == signal.SIG_IGN
    stops = [signal.SIGTERM] if ignoring else [signal.SIGTERM, signal.SIGINT]
    handlers = {stop: signal.signal(stop, interrupt) for stop in stops}
    print_unraisable, sys.unraisablehook = sys.unraisablehook, on_unraisable
    try:
        yield
    except Exception as error:
        if interrupted:
            raise KeyboardInterrupt from error
        raise
    finally:
        sys.unraisablehook = print_unraisable
        for stop, handler in handlers.items():
            signal.signal(stop, handler)
