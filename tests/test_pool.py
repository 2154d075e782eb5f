"""A pool gives what its reader gave, and workers share it."""

import multiprocessing
import os
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from derain_cli.training.pool import Pool


def read(seed):
    noise = np.random.default_rng(seed).integers(256, size=(301, 1000, 3), dtype=np.uint8)
    return noise[:, :499], noise[:7, :5, 0].astype(np.float32)


def same(first, second):
    return all(a.dtype == b.dtype and np.array_equal(a, b) for a, b in zip(first, second, strict=True))


@given(st.integers(0, 4), st.integers(0, 2_000_000), st.integers(0, 99))
def test_a_draw_is_the_same_whatever_fits(count, memory, seed):
    pool = Pool(range(count), read, memory)
    assert (len(pool), len(pool.loaded)) == (count, min(count, memory // sum(a.nbytes for a in read(0)) + 1))
    assert all(map(same, pool.loaded, map(read, pool.items)))
    if count:
        assert same(pool.draw(np.random.default_rng(seed)), read(np.random.default_rng(seed).integers(count)))


def test_the_main_process_keeps_no_copy():
    tracemalloc.start()
    pool = Pool(range(40), read)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(pictures[0].nbytes for pictures in pool.loaded) / 4


def report_twice(pools, pipe):
    for _ in range(2):
        pipe.send((pools[0].loaded, len(pools[1])))
        pipe.recv()


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_a_worker_sees_the_very_same_memory(method):
    context, pool = multiprocessing.get_context(method), Pool(range(3), read)
    ours, theirs = context.Pipe()
    worker = context.Process(target=report_twice, args=([pool, Pool([], read)], theirs), daemon=True)
    worker.start()
    theirs.close()
    loaded, empty = ours.recv()
    assert ([*map(same, loaded, map(read, range(3)))], empty) == ([True] * 3, 0)
    pool._file.seek(0)
    pool._file.write(b"\1\2\3")
    ours.send("again")
    assert ours.recv()[0][0][0][0, 0].tolist() == [1, 2, 3]
    ours.send("done")
    worker.join()
    assert worker.exitcode == 0


def run_with_a_pool(folder, before="", after=""):
    code = f"""import os, resource, numpy as np
from derain_cli.training.pool import Pool
{before}
pool = Pool(range(3), lambda _: (np.ones(100_000),))
{after}"""
    environment = os.environ | {"TMPDIR": str(folder)}
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


def test_a_kill_leaves_nothing(tmp_path):
    finished = run_with_a_pool(tmp_path, after="os.kill(os.getpid(), 9)")
    assert (finished.returncode, list(tmp_path.iterdir())) == (-9, [])


def test_a_folder_without_room_is_named(tmp_path):
    finished = run_with_a_pool(tmp_path, before="resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000,) * 2)")
    assert f"WeatherfixError: {tmp_path}: cannot hold" in finished.stderr
