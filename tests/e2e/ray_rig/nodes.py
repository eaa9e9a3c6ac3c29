"""`python nodes.py CACHE...`: starts a node for each cache folder, prints the address, and waits for EOF."""

import os
import sys

from ray.cluster_utils import Cluster

cluster = Cluster()
for cache in sys.argv[1:]:
    os.environ["XDG_CACHE_HOME"] = cache
    cluster.add_node(
        node_ip_address="127.0.0.1",
        num_cpus=2,
        include_dashboard=False,
        dashboard_port=0,
        no_monitor=True,
        metrics_export_port=0,
        dashboard_agent_listen_port=0,
    )
print(cluster.address, flush=True)
sys.stdin.read()
cluster.shutdown()
