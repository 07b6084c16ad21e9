import ctypes
import os
import signal
import subprocess
import sys
import time

import pytest

from jupyter_addebug.runtime.worker import Worker, WorkerDied


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def test_sends_messages_and_changes_nothing_in_the_parent():
    state = [1]

    def work(parent):
        state.append(2)
        parent.send(state)
        parent.send(b"x" * 1_000_000)

    with Worker(work) as worker:
        assert list(worker.messages()) == [[1, 2], b"x" * 1_000_000]
    assert state == [1]


def test_captures_what_python_and_c_print_until_muted():
    def work(parent):
        print("from Python")
        ctypes.CDLL(None).puts(b"from C")
        parent.mute()
        print("dropped")

    with Worker(work) as worker:
        list(worker.messages())
    assert worker.output == "from Python\nfrom C\n"


def test_a_crash_keeps_what_came_before_it():
    def work(parent):
        parent.send("first")
        ctypes.CDLL(None).puts(b"last words")
        os.abort()

    received = []
    with Worker(work) as worker, pytest.raises(WorkerDied) as raised:
        received.extend(worker.messages())
    assert (received, raised.value.signal, worker.output) == (["first"], signal.SIGABRT, "last words\n")


def test_the_time_limit_ends_a_worker_that_prints_without_end():
    def work(parent):
        parent.send(os.getpid())
        parent.allow(0.3)
        while True:
            print("x" * 1000)

    with Worker(work) as worker:
        messages = worker.messages()
        pid = next(messages)
        with pytest.raises(WorkerDied) as raised:
            next(messages)
    assert raised.value.timed_out
    assert not is_running(pid)
    assert 0 < len(worker.output) <= 1 << 20


def test_a_worker_does_not_outlive_a_parent_that_is_killed():
    script = (
        "import os, time\n"
        "from jupyter_addebug.runtime.worker import Worker\n"
        "with Worker(lambda parent: (parent.send(os.getpid()), time.sleep(100))) as worker:\n"
        "    for pid in worker.messages():\n"
        "        print(pid, flush=True)\n"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        pid = int(parent.stdout.readline())
        assert is_running(pid)
        parent.kill()
    for _ in range(100):
        if not is_running(pid):
            break
        time.sleep(0.1)
    assert not is_running(pid)
