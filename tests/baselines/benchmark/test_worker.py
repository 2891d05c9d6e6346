import os
import sys
import time
from contextlib import suppress

import psutil
import pytest

from baselines.benchmark.worker import CallFailed, Worker


def test_timeout_also_kills_descendants():
    sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
    with Worker() as worker:
        pid = worker.call(os.spawnv, os.P_NOWAIT, sys.executable, sleeper, timeout=60)
        grandchild = psutil.Process(pid)
        with pytest.raises(CallFailed, match="no reply"):
            worker.call(time.sleep, 600, timeout=0.1)
    deadline = time.time() + 10
    with suppress(psutil.NoSuchProcess):
        while grandchild.status() != psutil.STATUS_ZOMBIE and time.time() < deadline:
            time.sleep(0.01)
        assert grandchild.status() == psutil.STATUS_ZOMBIE
