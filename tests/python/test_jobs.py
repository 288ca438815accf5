"""Work in several threads, and a request to stop that may come at any moment."""

import signal
import sys
import threading
from itertools import count

import pytest

from lfxlab.running import jobs, stopping

TIMEOUT_S = 30


@pytest.fixture(autouse=True)
def interruptible():
    """A shell that starts the tests in the background has them ignore SIGINT."""
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, earlier)


def interrupt_own_thread():
    signal.pthread_kill(threading.get_ident(), signal.SIGINT)


def test_answers_keep_the_order_of_their_items():
    second_ended = threading.Event()

    def work(item):
        assert item or second_ended.wait(TIMEOUT_S)
        second_ended.set()
        return -item

    assert list(jobs.in_order(work, range(40), 2, pytest.fail)) == [-n for n in range(40)]


def test_an_error_stops_the_rest():
    stopped = threading.Event()
    with pytest.raises(ZeroDivisionError):
        list(jobs.in_order(lambda n: 1 / n and stopped.wait(TIMEOUT_S), [0, 1], 2, stopped.set))
    assert stopped.is_set()


def test_an_interrupt_at_any_call_or_return_leaves_no_thread_behind(monkeypatch):
    before = set(threading.enumerate())
    for moment in count():
        events = count()

        def profile(*_, events=events, moment=moment):
            if next(events) == moment:
                sys.setprofile(None)
                interrupt_own_thread()

        answers = jobs.in_order(abs, [1, 2], 2, lambda: None)
        seen = []
        monkeypatch.setattr(sys, "unraisablehook", seen.append)  # as `stopping.listen` does
        try:
            sys.setprofile(profile)
            list(answers)
            sys.setprofile(None)
        except KeyboardInterrupt:
            seen.append(None)
        answers.close()
        for thread in set(threading.enumerate()) - before:
            thread.join(TIMEOUT_S)
            assert not thread.is_alive(), moment
        if next(events) <= moment:
            break
        assert len(seen) == 1, moment


def test_a_request_is_postponed_whichever_thread_takes_it():
    begun = threading.Event()
    other = threading.Thread(target=lambda: begun.wait(TIMEOUT_S) and interrupt_own_thread())
    other.start()
    ended = False
    with pytest.raises(KeyboardInterrupt), stopping.postponed():
        begun.set()
        other.join()
        ended = True
    assert ended
