import os
import signal
import subprocess
import sys
import threading
from functools import partial
from itertools import count, islice

import numpy as np
import psutil
import pytest

from fedauth.errors import FedauthError, InputError, StorageError
from fedauth.workers import Processes, open_workers

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def refuse_three(item):
    if item == 3:
        raise InputError("not three")
    return item


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def locked_by(lock, _):
    return lock.locked(), os.getpid()


@pytest.mark.parametrize("workers", [1, 3])
def test_results_of_any_size_come_in_order_and_maps_do_not_mix(workers):
    sizes = np.random.default_rng(0).integers(0, 300_000, 40).tolist()
    with open_workers(workers) as pool:
        assert [*islice(pool.map(partial(pow, 2), count()), 4)] == [1, 2, 4, 8]
        for size, found in zip(sizes, pool.map(np.arange, sizes), strict=True):
            np.testing.assert_array_equal(found, np.arange(size))
        with pytest.raises(InputError, match="not three"):
            [*pool.map(refuse_three, range(20))]
        assert [*pool.map(abs, [-1])] == [1]
        assert [*pool.map(abs, [])] == []


def test_what_workers_inherit_is_not_pickled():
    with Processes(2, [lock := threading.Lock()]) as pool:
        lock.acquire()
        [(locked, worker)] = pool.map(partial(locked_by, lock), [0])
    assert (locked, psutil.pid_exists(worker)) == (False, False)


def test_a_worker_that_dies_is_an_error_and_not_a_hang():
    with Processes(2, []) as pool, pytest.raises(FedauthError, match="a worker process died"):
        [*pool.map(die, [0])]


def test_workers_end_when_their_parent_is_killed():
    script = "from fedauth.workers import *\nwith Processes(2, []): os.kill(os.getpid(), 9)"
    # Its output ends only when every process that shares it has.
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert ended.returncode == -signal.SIGKILL


def test_what_a_worker_prints_is_not_lost(capfd):
    with Processes(2, []) as pool:
        [*pool.map(print, ["loss 0.3"])]
    assert capfd.readouterr().out == "loss 0.3\n"


def test_a_result_that_finds_no_room_is_an_error_that_names_the_folder():
    resource = pytest.importorskip("resource")

    def large(size):
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16))
        return bytes(size)

    with Processes(2, [large]) as pool, pytest.raises(StorageError, match="set TMPDIR"):
        [*pool.map(large, [2**17])]
