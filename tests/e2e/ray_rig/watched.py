"""`python watched.py SAMPLE.py ARGS...`: runs a sample with an embedder that is watched, and tormented.

Each batch adds a line to calls.txt: the node's cache folder, the process and the number of texts.
Batches wait until as many nodes have had one as the variable BUSY_NODES says, since otherwise the node that
is ready first would do all of this little work. The text in FATAL_TEXT kills the first worker that sees it.
"""

import os
import pickle
import runpy
import shutil
import signal
import sys
import time
from pathlib import Path

sys.argv = sys.argv[1:]
sys.path.insert(0, str(Path(sys.argv[0]).parent))

import embedder  # noqa: E402

CALLS, DEATH = Path("calls.txt").absolute(), Path("death.txt").absolute()
BUSY_NODES = int(os.environ.get("BUSY_NODES", "1"))
FATAL_TEXT = os.environ.get("FATAL_TEXT")
BATCH_SECONDS = 0.02  # as with a real model, so that requests gather meanwhile


def nodes_seen():
    return {line.split()[0] for line in CALLS.read_text().splitlines()}


def keep_replica_on_loopback():
    """Ray Serve has no setting for the address on which a replica awaits other replicas: it takes all."""
    if replica := sys.modules.get("ray.serve._private.replica"):
        listen = replica.add_port_to_grpc_server
        replica.add_port_to_grpc_server = lambda server, _: listen(server, "127.0.0.1:0")


class Watched:
    def __init__(self, folder):
        embedder.Embedder = unwatched
        self.pickled = pickle.dumps(unwatched(folder))
        shutil.rmtree(folder)

    def __setstate__(self, state):
        keep_replica_on_loopback()
        self.embed = pickle.loads(state["pickled"])

    def __call__(self, texts):
        with CALLS.open("a") as calls:
            calls.write(f"{Path(os.environ['XDG_CACHE_HOME']).name} {os.getpid()} {len(texts)}\n")
        time.sleep(BATCH_SECONDS)
        while len(nodes_seen()) < BUSY_NODES:
            time.sleep(0.1)
        if FATAL_TEXT in texts and not DEATH.exists():
            DEATH.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return self.embed(texts)


unwatched, embedder.Embedder = embedder.Embedder, Watched
runpy.run_path(sys.argv[0], run_name="__main__")
