"""The samples for Ray, on two nodes that share neither the model's files nor a compile cache."""

import http.client
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import onnx
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tokenizers

from harness import constant, graph, normal
from harness.tool import HANG_SECONDS
from ray_rig.cluster import NODES, start_cluster

WORDS = [f"word{number}" for number in range(100)]


@pytest.fixture(scope="module")
def cluster():
    with start_cluster() as cluster:
        yield cluster


@pytest.fixture
def embed():
    """Writes a tiny encoder and its tokenizer to model/, and returns the same function in NumPy."""
    table, matrix = normal(len(WORDS), 16), normal(16, 8) / 4
    tokens = np.zeros((3, 5), np.int64)
    case = graph(
        "ids = Add(input_ids, token_type_ids)  v = Gather(table, ids)  p = MatMul(v, matrix)"
        "  last_hidden_state = Tanh(p)",
        input_ids=tokens,
        token_type_ids=tokens,
        attention_mask=tokens,
        table=constant(table),
        matrix=constant(matrix),
    )
    Path("model/onnx").mkdir(parents=True)
    onnx.save(case.freed().model, "model/onnx/model.onnx", save_as_external_data=True, location="weights")

    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: i for i, w in enumerate(WORDS)}))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    tokenizer.save("model/tokenizer.json")

    vectors = dict(zip(WORDS, np.tanh(table.astype(np.float64) @ matrix), strict=True))

    def reference(texts):
        sums = np.array([sum(vectors[word] for word in text.split()) for text in texts])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    return reference


def make_texts(count):
    rng = np.random.default_rng(0)
    return [" ".join(rng.choice(WORDS, rng.integers(5, 12))) for _ in range(count)]


def calls():
    """The node, the process and the size of each batch."""
    lines = map(str.split, Path("calls.txt").read_text().splitlines())
    return [(node, int(process), int(size)) for node, process, size in lines]


def wait_until(condition, cluster, job):
    deadline = time.monotonic() + HANG_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        cluster.assert_private(job)
        time.sleep(2)


def test_a_killed_worker_loses_and_doubles_no_row(cluster, embed):
    texts = make_texts(8000)
    pq.write_table(pa.table({"id": range(len(texts)), "text": texts}), "texts.parquet")
    paths = [Path(name).absolute() for name in ["model", "texts.parquet", "embedded"]]
    # Three workers do not fit on one node. The fatal text is in the middle of a block.
    torments = {"BUSY_NODES": "2", "FATAL_TEXT": texts[4000]}
    with cluster.job("embed_parquet.py", *paths, "--workers=3", **torments) as job:
        wait_until(lambda: job.poll() is not None, cluster, job)
    assert job.returncode == 0

    rows = pq.read_table("embedded").sort_by("id").to_pydict()
    assert rows["id"] == list(range(len(texts)))
    assert rows["text"] == texts
    np.testing.assert_allclose(rows["embedding"], embed(texts), atol=1e-5)

    assert Path("death.txt").exists()
    assert sum(size for _, _, size in calls()) > len(texts)
    assert {node for node, _, _ in calls()} == set(NODES)
    assert not Path("model").exists()
    for node in NODES:
        assert list(cluster.cache(node).rglob("*.so")), f"{node} compiled nothing"


def send(port, body):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=HANG_SECONDS)) as connection:
        connection.request("POST", "/", json.dumps(body), {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()


def test_requests_are_answered_in_batches(cluster, embed):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    post = partial(send, port)

    def is_serving():
        assert job.poll() is None
        try:
            return post({})[0] == http.HTTPStatus.UNPROCESSABLE_ENTITY
        except ConnectionError:
            return False

    texts = make_texts(200)
    with cluster.job("serve_embeddings.py", "model", f"--port={port}") as job:
        wait_until(is_serving, cluster, job)
        with ThreadPoolExecutor(32) as clients:
            statuses, answers = zip(*clients.map(post, ({"text": text} for text in texts)), strict=True)
        cluster.assert_private(job)
        job.terminate()
        job.wait(HANG_SECONDS)
        wait_until(lambda: post({})[0] == http.HTTPStatus.NOT_FOUND, cluster, job)

    assert set(statuses) == {http.HTTPStatus.OK}
    np.testing.assert_allclose([json.loads(a)["embedding"] for a in answers], embed(texts), atol=1e-5)
    sizes = [size for _, _, size in calls()]
    assert sum(sizes) == len(texts)
    assert max(sizes) > 1
