"""Node and headless Chromium, as things that evaluate JavaScript and run compiled models."""

import base64
import json
import os
import select
import subprocess
import tempfile
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import numpy as np
from numpy.typing import NDArray

from ..tensors import Tensors

TARGET = "llvm -mtriple=wasm32"
DRIVER = "data:text/javascript," + quote(Path(__file__).with_name("driver.mjs").read_text())
INTEGERS = {f"{sign}{bits}": f"{'Big' * (bits == 64)}{sign.title()}{bits}Array"
            for sign in ("int", "uint") for bits in (8, 16, 32, 64)}  # fmt: skip
ARRAYS = INTEGERS | {"float32": "Float32Array", "float64": "Float64Array"}


class ScriptError(Exception):
    """What JavaScript threw."""


def wait_for(pipe: IO[Any] | None) -> IO[Any]:
    hang_seconds = 120
    assert pipe
    if not select.select([pipe], [], [], hang_seconds)[0]:
        raise ScriptError(f"no answer in {hang_seconds} seconds")
    return pipe


def encoded(array: NDArray[Any]) -> dict[str, Any]:
    if array.dtype.kind in "OU":
        return {"array": "Array", "data": array.ravel().tolist(), "shape": array.shape}
    name = ARRAYS.get(array.dtype.name) or ARRAYS[f"uint{8 * array.itemsize}"]
    return {"array": name, "data": base64.b64encode(array.tobytes()).decode(), "shape": array.shape}


def decoded(array: str, data: Any, shape: list[int]) -> NDArray[Any]:
    if array == "Array":
        return np.array(data, str).reshape(shape)
    dtype = next(dtype for dtype, name in ARRAYS.items() if name == array)
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape)


class Engine(ABC):
    @abstractmethod
    def url(self, path: str | Path) -> str:
        """Of a file in the engine's folder."""

    @abstractmethod
    def evaluate(self, body: str) -> Any:
        """Runs the body of an async function, and gives what that returns."""

    def drive(self, function: str, argument: object) -> Any:
        return self.evaluate(f"return (await import('{DRIVER}')).{function}({json.dumps(argument)})")

    def load(self, module: str | Path) -> float:
        """Gives the milliseconds. An engine reads each path only once."""
        return float(self.drive("load", self.url(module)))

    def run(self, inputs: Tensors) -> tuple[Tensors, float]:
        """The outputs, as bits if JavaScript lacks their type, and the milliseconds."""
        milliseconds, outputs = self.drive("run", [(name, encoded(x)) for name, x in inputs.items()])
        return {name: decoded(**tensor) for name, tensor in outputs}, milliseconds


class Node(Engine):
    SCRIPT = """
        for await (const line of (await import("node:readline")).createInterface(process.stdin)) {
          const answer = async () => ({ value: await eval(`(async () => { ${JSON.parse(line)} })()`) });
          console.log(JSON.stringify(await answer().catch((error) => ({ error: String(error) }))));
        }"""

    def __init__(self, process: "subprocess.Popen[str]", folder: Path) -> None:
        self.process = process
        self.folder = folder

    def url(self, path: str | Path) -> str:
        return (self.folder / path).resolve().as_uri()

    def evaluate(self, body: str) -> Any:
        print(json.dumps(body), file=self.process.stdin, flush=True)
        answer = json.loads(wait_for(self.process.stdout).readline())
        if "error" in answer:
            raise ScriptError(answer["error"])
        return answer.get("value")


@contextmanager
def node(folder: Path) -> Iterator[Node]:
    command = ["node", "--input-type=module", "--eval", Node.SCRIPT]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Node(process, folder)
        finally:
            process.kill()


class Chromium(Engine):
    """One page, driven by the DevTools protocol through a pipe. The browser can resolve no name."""

    FLAGS = (
        "--headless",
        "--remote-debugging-pipe",
        "--disable-gpu",
        "--no-first-run",
        "--no-proxy-server",
        "--no-pings",
        "--disable-background-networking",
        "--disable-breakpad",
        "--disable-component-update",
        "--disable-default-apps",
        "--disable-domain-reliability",
        "--disable-extensions",
        "--disable-sync",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--no-sandbox",  # which root and most containers cannot have
    )

    def __init__(self, process: "subprocess.Popen[bytes]", folder: Path, port: int) -> None:
        self.process = process
        self.folder = folder
        self.origin = f"http://127.0.0.1:{port}"
        self.unread = b""
        self.session: dict[str, str] = {}
        page = self.command("Target.createTarget", url="about:blank")
        self.session = self.command("Target.attachToTarget", **page, flatten=True)
        self.command("Page.enable")
        self.open(".")

    def receive(self, **wanted: object) -> Any:
        """The next message that has these fields."""
        while True:
            pieces = [self.unread]
            while b"\0" not in pieces[-1]:
                if not (more := os.read(wait_for(self.process.stdout).fileno(), 1 << 20)):
                    raise ScriptError(f"Chromium exited with {self.process.wait()}")
                pieces.append(more)
            text, self.unread = b"".join(pieces).split(b"\0", 1)
            if (message := json.loads(text)).items() >= wanted.items():
                return message

    def send(self, method: str, parameters: dict[str, object]) -> None:
        assert self.process.stdin
        message = {"id": 1, "method": method, "params": parameters} | self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()

    def command(self, method: str, **parameters: object) -> Any:
        self.send(method, parameters)
        answer = self.receive(id=1)
        if "error" in answer:
            raise ScriptError(answer["error"])
        return answer["result"]

    def open(self, path: str | Path) -> None:
        self.command("Page.navigate", url=self.url(path))
        self.receive(method="Page.loadEventFired")

    def url(self, path: str | Path) -> str:
        return f"{self.origin}/{quote(bytes((self.folder / path).relative_to(self.folder)))}"

    def evaluate(self, body: str) -> Any:
        script = f"(async () => {{ {body} }})()"
        answer = self.command("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        if "exceptionDetails" in answer:
            raise ScriptError(answer["result"].get("description"))
        return answer["result"].get("value")


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def served(folder: Path) -> Iterator[int]:
    """Gives the port, which is on loopback."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def chromium(folder: Path) -> Iterator[Chromium]:
    with served(folder) as port, tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # It takes commands on descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command += [*Chromium.FLAGS, f"--user-data-dir={profile}", "about:blank"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            try:
                yield Chromium(process, folder, port)
            finally:
                process.terminate()
