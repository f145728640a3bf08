import signal
import subprocess
import sys
import time

import pytest

from mesa_vision.process import interruptible


def as_numba_does():
    try:
        signal.raise_signal(signal.SIGTERM)
    except KeyboardInterrupt as stop:
        raise SystemError('a dispatcher returned a result with an exception set') from stop


def in_a_finaliser():
    class Garbage:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    Garbage()
    for _ in range(6000):
        time.sleep(0.01)


@pytest.mark.parametrize('work', [as_numba_does, in_a_finaliser])
def test_an_interrupt_that_is_replaced_or_swallowed_still_ends_the_work_quietly(work, capsys):
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(KeyboardInterrupt), interruptible():
        work()
    assert capsys.readouterr().err == ''
    assert signal.getsignal(signal.SIGTERM) == before


def test_other_errors_are_not_taken_for_an_interrupt():
    with pytest.raises(SystemError), interruptible():
        raise SystemError


def test_blas_gets_one_thread_whether_it_loads_before_or_after():
    script = (
        'import numpy, threadpoolctl, mesa_vision.process as process; process.prepare_process();'
        'import scipy.linalg;'
        "print({each['num_threads'] for each in threadpoolctl.threadpool_info()})"
    )
    assert subprocess.check_output([sys.executable, '-c', script], text=True) == '{1}\n'
