"""Answers a POST of {"text": "..."} with {"embedding": [...]}, with Ray Serve."""

import argparse
import asyncio
from pathlib import Path

import ray
from embedder import Embedder
from fastapi import Body, FastAPI
from ray import serve

MAX_BATCH = 32

api = FastAPI()


@serve.ingress(api)
class Embeddings:
    def __init__(self, embedder: "ray.ObjectRef[Embedder]") -> None:
        self.embedder = ray.get(embedder)

    @api.post("/")
    async def answer(self, text: str = Body(embed=True)) -> dict[str, list[float]]:
        return {"embedding": await self.embed(text)}

    @serve.batch(max_batch_size=MAX_BATCH, batch_wait_timeout_s=0.005)
    async def embed(self, texts: list[str]) -> list[list[float]]:
        """Each request passes one text, and Ray gathers those that arrive together."""
        return (await asyncio.to_thread(self.embedder, texts)).tolist()


def serve_embeddings(embedder: Embedder, port: int, replicas: int) -> None:
    """Takes requests on the head node's loopback address, until this process ends."""
    serve.start(proxy_location="HeadOnly", http_options={"host": "127.0.0.1", "port": port})
    # A replica takes enough requests for one batch to gather while another runs.
    deployment = serve.deployment(num_replicas=replicas, max_ongoing_requests=2 * MAX_BATCH)(Embeddings)
    try:
        serve.run(deployment.bind(ray.put(embedder)), name="embeddings", blocking=True)
    finally:
        serve.delete("embeddings")  # new replicas could not start: what ray.put stores ends with this process


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a folder with tokenizer.json and onnx/model.onnx")
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--replicas", type=int, default=1)
    arguments = parser.parse_args()

    ray.init(runtime_env={"py_modules": [str(Path(__file__).with_name("embedder.py"))]})
    serve_embeddings(Embedder(arguments.model), arguments.port, arguments.replicas)
