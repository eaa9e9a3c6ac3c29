"""Adds the column "embedding" to a Parquet file that has the column "text", with Ray Data."""

import argparse
from pathlib import Path
from typing import Any

import ray
from embedder import Embedder
from numpy.typing import NDArray

Batch = dict[str, NDArray[Any]]


class AddEmbeddings:
    def __init__(self, embedder: "ray.ObjectRef[Embedder]") -> None:
        self.embed = ray.get(embedder)

    def __call__(self, batch: Batch) -> Batch:
        return batch | {"embedding": self.embed(batch["text"].tolist())}


def embed_parquet(embedder: Embedder, source: str, destination: str, workers: int) -> None:
    """If a worker dies, Ray starts another and repeats the unfinished batches."""
    # A block is what a worker takes at a time, and one file may hold too few of them to share.
    rows = ray.data.read_parquet(source).repartition(target_num_rows_per_block=256)
    rows = rows.map_batches(
        AddEmbeddings,
        fn_constructor_args=[ray.put(embedder)],  # the model travels once to each node
        compute=ray.data.ActorPoolStrategy(size=workers),
        num_cpus=1,
        batch_size=32,
    )
    rows.write_parquet(destination, mode=ray.data.SaveMode.ERROR)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder with tokenizer.json and onnx/model.onnx")
    parser.add_argument("source", help="such as s3://bucket/texts.parquet, or a path that all nodes see")
    parser.add_argument("destination", help="a new folder, named likewise")
    parser.add_argument("--workers", type=int, default=1, help="leave Ray a CPU to read and write with")
    arguments = parser.parse_args()

    ray.init(runtime_env={"py_modules": [str(Path(__file__).with_name("embedder.py"))]})
    embed_parquet(Embedder(arguments.model), arguments.source, arguments.destination, arguments.workers)
