"""Runs a command on a Ray cluster of two nodes, and kills the first worker that loads a model.

It is started in a network namespace that has only loopback.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

os.environ |= {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}

from ray.cluster_utils import Cluster

from metatoken_node.cli.main import main


def kill_a_worker():
    network = Path("/proc/self/ns/net").readlink()
    while True:
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                is_ours = (process / "ns" / "net").readlink() == network
                is_worker = is_ours and (process / "cmdline").read_bytes().startswith(b"ray::")
                if is_worker and b".gguf" in (process / "maps").read_bytes():
                    os.kill(int(process.name), signal.SIGKILL)
                    print("killed a worker", flush=True)
                    return
        time.sleep(0.1)


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 10**8}
cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
try:
    cluster.add_node(**node)
    threading.Thread(target=kill_a_worker, daemon=True).start()
    sys.exit(main([*sys.argv[1:], "--cluster", cluster.address]))
finally:
    cluster.shutdown()
