"""Starts the cluster and its jobs, watches their sockets, and leaves no process behind."""

import ipaddress
import os
import secrets
import select
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from harness import INGOT, ROOT

RIG = Path(__file__).parent
NODES = ["head", "second"]


def family(process):
    with suppress(psutil.NoSuchProcess):
        return [process, *process.children(recursive=True)]
    return []


@contextmanager
def running(*command, **options):
    """A Python process, which is killed in the end with all that it started."""
    with psutil.Popen([sys.executable, *map(str, command)], text=True, **options) as process:
        try:
            yield process
        finally:
            for member in family(process):
                with suppress(psutil.NoSuchProcess):
                    member.kill()


def is_loopback(address):
    ip = ipaddress.ip_address(address)
    return (getattr(ip, "ipv4_mapped", None) or ip).is_loopback


@dataclass(frozen=True)
class Cluster:
    folder: Path
    variables: dict[str, str]
    nodes: psutil.Popen
    proxy: socket.socket

    def cache(self, node):
        return self.folder / node

    def job(self, sample, *arguments, **variables):
        command = [RIG / "watched.py", ROOT / "samples" / "ray" / sample, *arguments]
        return running(*command, env=self.variables | variables)

    def assert_private(self, job):
        """Nothing listens on or talks to another address, and nothing has asked the proxy for a page."""
        ours = {process.pid for process in [*family(self.nodes), *family(job)]}
        sockets = [s for s in psutil.net_connections() if s.pid in ours]
        addresses = {end.ip for s in sockets for end in (s.laddr, s.raddr) if end}
        assert addresses
        assert [address for address in addresses if not is_loopback(address)] == []
        was_asked = select.select([self.proxy], [], [], 0)[0]
        assert not was_asked, self.proxy.accept()[0].recv(200)


@contextmanager
def start_cluster():
    with ExitStack() as stack:
        # Pytest's folders are too deep for the names of Ray's Unix sockets.
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        # Without this file Ray asks the clouds' metadata servers where it runs, even with its statistics off.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        proxy = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        proxy_url = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "XDG_CACHE_HOME": str(folder / "driver"),
            "PYTHONPATH": str(ROOT / "python"),
            "INGOT_COMPILER": str(INGOT),
            "INGOT_RUNTIME_LIBRARY": os.environ["INGOT_RUNTIME_LIBRARY"],
            "RAY_TMPDIR": str(folder),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "",  # or Ray reports that its statistics are off
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
            "RAY_AUTH_MODE": "token",  # other users of this machine can reach loopback too
            "RAY_AUTH_TOKEN": secrets.token_hex(),
            "RAY_memory_monitor_refresh_ms": "0",  # other tests' memory is no reason to kill a worker
            "RAY_enable_worker_prestart": "0",  # such workers would lack the jobs' modules, and go unused
            "RAY_prestart_worker_first_driver": "0",
            "RAY_DATA_PARQUET_FOOTER_NUM_ACTORS": "1",  # each takes a second to start
            "DASHBOARD_METRIC_PORT": "0",
            "OMP_NUM_THREADS": "1",
            "http_proxy": proxy_url,
            "https_proxy": proxy_url,
            "no_proxy": "127.0.0.1,localhost",
        }
        command = [RIG / "nodes.py", *(folder / node for node in NODES)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        nodes = stack.enter_context(running(*command, env=variables, cwd=folder, **pipes))
        address = nodes.stdout.readline().strip()
        assert address.startswith("127.0.0.1:"), "the cluster did not start"
        yield Cluster(folder, variables | {"RAY_ADDRESS": address}, nodes, proxy)
