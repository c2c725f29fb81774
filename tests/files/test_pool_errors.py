"""Errors that the pool must neither lose nor hold back."""

import threading
import weakref

import numpy as np
import pytest

import tfrio
from support import frame
from tfrio import _core
from tfrio._pool import JobQueue, is_worker, ordered_map, run_pipeline


def test_an_error_that_is_falsy_is_still_raised():
    class Problems(Exception):
        def __len__(self):
            return 0

    def items():
        yield 1
        raise Problems

    with pytest.raises(Problems):
        list(ordered_map(str, items(), 2))


def test_a_queue_that_was_refused_its_threads_is_not_kept(monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    monkeypatch.setattr(threading.Thread, "start", refuse)
    queue = JobQueue(2)
    queue.start()
    queue.close()
    reference = weakref.ref(queue)
    del queue
    assert reference() is None


def test_an_interrupt_in_a_later_batch_does_not_wait_its_turn():
    content = frame(*(tfrio.encode_example({"id": number}) for number in range(20)))
    shard = _core.Shard.in_memory("data", content, _core.record_offsets(content), 0)
    table = _core.RecordTable([shard])
    plans = [(table, np.array([number]), np.array([1])) for number in range(20)]
    held, is_holding, is_interrupted = [], threading.Event(), threading.Event()

    def finish(columns):
        # The worker holds on to its batch until the caller is interrupted in a later one.
        if is_worker():
            held.append(columns["id"][0])
            is_holding.set()
            assert is_interrupted.wait(30)
        elif is_holding.wait(30) and columns["id"][0] > held[0]:
            is_interrupted.set()
            raise KeyboardInterrupt
        return columns["id"][0]

    column = _core.Column("id", "id", np.dtype("int64"), shape=())
    schema = _core.Schema([column], finish, finish_is_slow=True)
    feed = _core.table_feed(_core.ReadOptions(), iter(plans))
    seen = []
    with pytest.raises(KeyboardInterrupt):
        seen.extend(run_pipeline(feed, schema, 2, prefetch=4))
    assert seen == list(range(held[0]))
