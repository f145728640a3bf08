import threading
import time
from itertools import count, islice

import pytest

from mesa_vision import jobs
from mesa_vision.errors import InputError
from mesa_vision.jobs import Jobs, read_ahead


@pytest.mark.parametrize('threads', [None, 1, 3])
@pytest.mark.parametrize('length', [0, 1, 2, 50])
def test_results_keep_their_order(threads, length):
    def square(number):
        time.sleep(0.001 * (number % 3))
        return number**2

    assert list(Jobs(threads).map(square, range(length))) == [n**2 for n in range(length)]


def test_items_are_worked_on_at_the_same_time():
    together = threading.Barrier(3, timeout=30)
    assert sorted(Jobs(3).map(lambda _: together.wait(), range(3))) == [0, 1, 2]


def test_endless_input_waits_for_the_reader():
    numbers = count()
    results = Jobs(2).map(str, numbers)
    assert next(results) == '0'
    assert next(numbers) == 2 * jobs.ITEMS_PER_THREAD


def failing_items():
    yield from range(7)
    raise InputError('the bag is cut short')


@pytest.mark.parametrize('threads', [1, 2])
@pytest.mark.parametrize(
    ('function', 'items', 'error'),
    [
        (str, failing_items, InputError),
        (lambda n: str(n + 0 // (7 - n)), lambda: range(20), ZeroDivisionError),
    ],
)
def test_an_error_comes_after_the_results_before_it(threads, function, items, error):
    results = Jobs(threads).map(function, items())
    assert ''.join(islice(results, 7)) == '0123456'
    with pytest.raises(error):
        next(results)


def test_reading_ahead_keeps_empty_items_and_errors():
    assert list(read_ahead(iter([None, 0, '', 3]))) == [None, 0, '', 3]
    with pytest.raises(InputError, match='cut short'):
        list(read_ahead(failing_items()))
