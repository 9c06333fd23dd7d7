import threading
import time

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_limits

from service.stats import threads


def in_use():
    return {each["num_threads"] for each in ThreadpoolController().select(user_api="blas").info()}


def test_only_large_matrices_get_the_callers_threads_and_all_are_given_back():
    with threadpool_limits(2):
        allowed = in_use()
        with threads.single(), threads.single():
            with threads.shared_if_large(500):
                assert in_use() == {1}
            with threads.shared_if_large(5000):
                assert in_use() == allowed
            assert in_use() == {1}
        assert in_use() == allowed


def test_no_threads_are_taken_that_the_caller_did_not_allow():
    with threadpool_limits(1), threads.single(), threads.shared_if_large(5000):
        assert in_use() == {1}


@pytest.mark.parametrize("count", [0, 1, 2, 9, 30])
def test_mapped_keeps_the_order_and_may_be_nested(count):
    def row(i):
        return list(threads.mapped(lambda j: time.sleep(j / 1e4) or (i, j), range(3)))

    expected = [[(i, j) for j in range(3)] for i in range(count)]
    assert list(threads.mapped(row, range(count))) == expected


@pytest.mark.parametrize("failing", range(4))
def test_a_fault_in_any_piece_reaches_the_caller_and_the_threads_are_given_back(failing):
    def work(piece):
        time.sleep(0.002)
        return 1 // (piece - failing)

    with threadpool_limits(2):
        allowed = in_use()
        with pytest.raises(ZeroDivisionError):
            list(threads.mapped(work, range(4)))
        assert in_use() == allowed


def test_pieces_are_read_by_the_caller_and_keep_its_floating_point_settings():
    pieces = (threading.get_ident() for _ in range(20))
    with np.errstate(divide="ignore"):
        found = set(threads.mapped(lambda reader: (reader, np.geterr()["divide"]), pieces))
    assert found == {(threading.get_ident(), "ignore")}


def test_without_a_second_core_the_caller_does_every_piece(monkeypatch):
    monkeypatch.setattr(threads, "_shared", True)  # so that it is put back
    threads.share_cores(False)
    doers = threads.mapped(lambda _: time.sleep(0.002) or threading.get_ident(), range(10))
    assert set(doers) == {threading.get_ident()}
