"""Works on several items at once, in threads, and stays ready for a request to stop."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from lfxlab.running import stopping

# Answers are taken in order, so each job may work this far ahead of one that takes long.
LEAD_PER_JOB = 8

Item = TypeVar("Item")
Answer = TypeVar("Answer")


def in_order(
    work: Callable[[Item], Answer], items: Iterable[Item], jobs: int, stop: Callable[[], None]
) -> Generator[Answer, None, None]:
    """For the main thread. If it ends early, it calls `stop`, which must make all `work` end soon.

    A KeyboardInterrupt inside the pool or a future could leave one of their locks held, so
    requests are postponed around each use of them.
    """
    unbegun = iter(items)
    begun: deque[Future[Answer]] = deque()
    pool = ThreadPoolExecutor(jobs)
    wakeup = stopping.wakeup()
    try:
        while True:
            with stopping.postponed() as requests:
                stopping.raise_if_dropped()
                for item in islice(unbegun, LEAD_PER_JOB * jobs - len(begun)):
                    begun.append(pool.submit(work, item))
                    begun[-1].add_done_callback(lambda _: wakeup.wake())
                if not begun:
                    return
                while not (requests or begun[0].done()):
                    wakeup.sleep()
                if requests:
                    stop()  # here, since a second request could cut the `finally` short
                    return
                answer = begun[0].result()
                begun.popleft()
            yield answer
    finally:
        with stopping.postponed():
            if begun:
                stop()
            pool.shutdown(cancel_futures=True)
