"""What the ES module promises, what the compiler refuses for WebAssembly, and the sample page."""

import json
import math
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper

from harness import (
    ROOT,
    Case,
    assert_close,
    graph,
    ingot,
    ingot_json,
    normal,
    op,
    parsed,
    reference,
    refused,
)
from harness.cases import with_output_types
from harness.web import FOR_THE_WEB, WebModel, compile_web

NAMES = [
    "__proto__",
    "constructor",
    "*/ alert(1) /*",
    "</script><!--",
    "'\"`${x}\\",
    "a\u2028b\nc",
    "@type {}",
    "图😀",
]


def test_inputs_are_checked(node):
    text = """g (float[n, 2] x, int64[n] ids, bool[2] flags, float16[1] h, uint8[a, b] image)
        => (y, z, f, g, i) {
        y = Neg(x)  z = Neg(ids)  f = Not(flags)  g = Neg(h)  i = Transpose(image) }"""
    wrong = {
        "x: undefined": 'TypeError: input "x" is missing',
        "X: []": r'no input "X"; the model takes \["x","ids",',
        "x: new Float64Array(4)": '"x" is float32: expected Float32Array, got Float64Array',
        "x: [[1, 2], [3, 4]]": '"x" is float32, and cannot hold a list at index 0',
        "x: [1, 2, 3]": r'RangeError: input "x" has 3 elements; the model takes \[n, 2\]',
        "x: { data: [1, 2], shape: [2] }": r'"x" has the shape \[2\]',
        "x: { data: [1, 2], shape: [2, 2] }": r'"x" has 2 elements, and the shape \[2, 2\]',
        "x: { data: [], shape: [-1, 2] }": r'"x" has the shape \[-1, 2\]',
        "ids: [1, 2, 3]": r'"ids" has 3 elements; the model takes \[n=2\]',
        "ids: [1, 0.5]": '"ids" is int64, and cannot hold 0.5 at index 1',
        "ids: [1, 2n ** 63n]": '"ids" is int64, and cannot hold 9223372036854775808',
        "flags: [2, 0]": '"flags" is bool, and cannot hold 2',
        "h: [1.5]": '"h" is float16: expected Uint16Array of its bits, got Array',
        "image: new Uint8Array(4)": '"image" needs a shape',
        "image: { data: [256], shape: [1, 1] }": '"image" is uint8, and cannot hold 256',
    }
    failures = ", ".join(f"await failure(() => net.run({{ ...good, {change} }}))" for change in wrong)
    messages, outputs = compile_web(node, parsed(text)).script(f"""
        const good = {{
          x: new Float32Array([0, 1, 2, 3, 4]).subarray(1), ids: [7, 2n ** 62n], flags: [true, false],
          h: Uint16Array.of(0x3c00), image: {{ data: Uint8ClampedArray.of(1, 2, 3), shape: [1, 3] }} }};
        const messages = [{failures}];
        const text = ({{ data, shape }}) => `${{data.constructor.name}} ${{shape}}: ${{data}}`;
        return [messages, Object.values(net.run(good)).map(text)]""")
    for message, pattern in zip(messages, wrong.values(), strict=True):
        assert re.search(pattern, message)
    assert outputs == [
        "Float32Array 2,2: -1,-2,-3,-4",
        f"BigInt64Array 2: -7,{-(2**62)}",
        "Uint8Array 2: 0,1",
        f"Uint16Array 1: {0xBC00}",
        "Uint8Array 3,1: 1,2,3",
    ]


def test_memory_grows_and_outputs_outlive_their_run(node):
    text = "g (float[n] x, int64[1] count) => (y, filled) { y = Neg(x)  filled = ConstantOfShape(count) }"
    assert compile_web(node, parsed(text)).script("""
        const first = net.run({ x: [1, 2], count: [0] });
        const large = net.run({ x: new Float32Array(3e6).fill(5), count: [2e6] });
        const huge = await failure(() => net.run({ x: [], count: [2 ** 29 - 1] }));
        const last = net.run({ x: [], count: [3] });
        return [[...first.y.data], first.filled.shape, large.y.data.at(-1),
                large.filled.shape, huge, last.filled.shape]
    """) == [
        [-1, -2],
        [0],
        -5,
        [2000000],
        "RangeError: this run needs more than the 2 GiB that a model can have",
        [3],
    ]


def test_a_rank_that_varies(node):
    case = op("Squeeze", normal(3, 2)).freed([3])
    model = compile_web(node, case)
    for inputs in (case.inputs, {"x0": normal(1, 2)}):
        assert_close(model.run(inputs), {"y0": inputs["x0"].squeeze()})


def test_the_models_errors_are_thrown(node):
    text = """g (float[a] x, float[b] y, int64[1] i) => (sum, picked) {
        [add] sum = Add(x, y)  [pick] picked = Gather(x, i) }"""
    by_size, by_data = compile_web(node, parsed(text)).script("""return [
        await failure(() => net.run({ x: [1, 2], y: [1, 2, 3], i: [0] })),
        await failure(() => net.run({ x: [1, 2], y: [1, 2], i: [2] }))]""")
    assert re.search('"add".*broadcast', by_size)
    assert re.search('"pick".*range', by_data)


def test_random_numbers_follow_the_seed(node):
    first, again, other, fresh, fresher = compile_web(node, op("RandomUniformLike", normal(4))).script("""
        const options = [{ seed: 1 }, { seed: 1n }, { seed: 2 }, {}, undefined];
        return options.map((each) => String(net.run({ x0: [0, 0, 0, 0] }, each).y0.data))""")
    assert first == again
    assert len({first, other, fresh, fresher}) == 4


def test_a_pipeline_from_strings_to_labels(node):
    rows = {
        "plan": ["basic", "unheard of", "", "premium"],
        "region": ["north", "south", "unheard of", "é"],
        "months": np.float32([1, 40, 7, 2]),
        "monthly_fee": np.float32([80, 20, 55, 99]),
    }
    case = Case(
        onnx.load(ROOT / "samples/churn/model.onnx"), {k: np.array(v)[:, None] for k, v in rows.items()}
    )
    model, expected = compile_web(node, case), reference(case)
    scores = np.float32([[row["leaves"], row["stays"]] for row in expected["output_probability"]])
    assert_close(model.run(case.inputs), expected | {"output_probability": scores})
    keys, zero = model.script("""
        const row = { plan: ["basic"], region: ["north"], months: [1], monthly_fee: [80] };
        return [net.run(row).output_probability.keys,
                await failure(() => net.run({ ...row, plan: ["a\\0"] }))]""")
    assert keys == ["leaves", "stays"]
    assert '"plan" is string, and cannot hold "a\\u0000"' in zero


def test_names_stay_text(node):
    declared = [helper.make_tensor_value_info(name, onnx.TensorProto.STRING, [name]) for name in NAMES]
    declared.append(helper.make_tensor_value_info("rows", onnx.TensorProto.FLOAT, [1, len(NAMES) + 2]))
    labels = [*map(str.encode, NAMES), b"\xff", b"\xc0\xaf"]
    nodes = [helper.make_node("ZipMap", ["rows"], ["map"], domain="ai.onnx.ml", classlabels_strings=labels)]
    outputs = [onnx.ValueInfoProto(name=name) for name in [*NAMES, "map"]]
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", 1)]
    model = with_output_types(
        helper.make_model(helper.make_graph(nodes, "*/", declared, outputs), opset_imports=opsets)
    )
    onnx.save(model, "model.onnx")
    prefix = "3 '\"#?%41\u2028<b>*"
    ingot(f"compile model.onnx {FOR_THE_WEB} --output", prefix)

    module = Path(f"{prefix}.mjs").resolve()
    assert module.read_bytes().isascii()
    assert "</" not in module.read_text()
    web = WebModel(node, module, model.graph)
    inputs = {name: np.array(["\ufeff" + name, ""]) for name in NAMES}
    rows = normal(1, len(labels))
    assert_close(web.run(inputs | {"rows": rows}), inputs | {"map": rows})
    keys, missing = web.script(f"""
        const inputs = Object.fromEntries({json.dumps(NAMES)}.map((name) => [name, []]));
        return [net.run({{ ...inputs, rows: {rows[0].tolist()} }}).map.keys,
                await failure(() => net.run({{}}))]""")
    assert keys == [label.decode(errors="surrogateescape") for label in labels]
    assert missing == 'TypeError: input "__proto__" is missing'


def test_sources_and_workers(chromium):
    model = compile_web(chromium, graph("y = Mul(x, w)", x=normal(1), w=[3.0]))
    other = compile_web(chromium, graph("y = Mul(x, w)", x=normal(1), w=[4.0]))
    answers, failures = model.script(f"""
        const bytes = await (await fetch(url)).arrayBuffer(), module = await WebAssembly.compile(bytes);
        const sources = [url, new URL(url), fetch(url), new Response(bytes), new Uint8Array(bytes), module];
        const nets = await Promise.all(sources.map((source) => load(source)));
        const code = `import {{ load }} from "{chromium.url(model.module)}";
                      postMessage((await load()).run({{ x: [2] }}));`;
        const script = URL.createObjectURL(new Blob([code], {{ type: "text/javascript" }}));
        const worker = new Worker(script, {{ type: "module" }});
        const {{ data }} = await new Promise((onmessage, onerror) =>
          Object.assign(worker, {{ onmessage, onerror }}));
        const answers = [data, ...nets.map((each) => each.run({{ x: [2] }}))].map(({{ y }}) => y.data[0]);
        const wrong = ["{chromium.url(other.module.with_suffix(".wasm"))}", url + "-", bytes.slice(0, -1)];
        return [[...answers, WebAssembly.Module.imports(module)],
                await Promise.all(wrong.map((source) => failure(() => load(source))))]""")
    assert answers == [6] * 7 + [[]]
    for failure, cause in zip(
        failures, ["not from the same compile", "status 404", "CompileError"], strict=True
    ):
        assert cause in failure


@pytest.mark.usefixtures("small")
def test_the_two_files():
    files = ingot_json(f"compile model.onnx -o net {FOR_THE_WEB} --depfile net.d")["files"]
    assert files == ["net.wasm", "net.mjs", "net.d"]
    first = [Path(name).read_bytes() for name in files]
    ingot(f"compile model.onnx -o net.mjs {FOR_THE_WEB} --depfile net.d --emit static")
    assert [Path(name).read_bytes() for name in files] == first

    refused(f"compile model.onnx -o net {FOR_THE_WEB} --emit pair", "no runtime for wasm32")
    Path("net.wasm").write_bytes(b"\0asm\1\0\0\0")
    refused(f"compile model.onnx -o net {FOR_THE_WEB}", "net.wasm", "--force")


def test_what_engines_do_not_hold_is_refused():
    onnx.save(op("Sum", *(normal(1) for _ in range(999))).model, "wide.onnx")
    refused(f"compile wide.onnx -o net {FOR_THE_WEB}", "1001 parameters.*1000")
    onnx.save(
        parsed("g (float[30000, 30000] x) => (y) { p = MatMul(x, x)  y = MatMul(p, p) }").model, "large.onnx"
    )
    refused(f"compile large.onnx -o net {FOR_THE_WEB}", "wasm32 can hold")

    case = parsed("g (int64[1] i) => (float[1] y) { y = Gather(table, i) }")
    table = case.model.graph.initializer.add(name="table", data_type=onnx.TensorProto.FLOAT, dims=[2**28])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="table.bin")
    with Path("table.bin").open("wb") as file:
        file.truncate(2**30)
    Path("heavy.onnx").write_bytes(case.model.SerializeToString())
    refused(f"compile heavy.onnx -o net {FOR_THE_WEB}", "engines load 1073741824 at most")
    assert not list(Path().glob("net*"))


RING = [
    (140 + 50 * math.sin(turn / 16 * math.tau), 140 - 90 * math.cos(turn / 16 * math.tau))
    for turn in range(17)
]
DRAWINGS = {
    0: [RING],
    1: [[(60, 30), (62, 120)]],
    2: [[(95, 80), (120, 50), (160, 50), (175, 90), (150, 160), (95, 225), (195, 225)]],
    3: [[(90, 55), (150, 45), (175, 80), (130, 130), (180, 160), (180, 205), (140, 230), (90, 215)]],
    4: [[(140, 40), (80, 165), (200, 165)], [(165, 100), (150, 240)]],
    7: [[(80, 50), (190, 50), (125, 235)], [(105, 145), (200, 145)]],
}


def test_the_sample_page_reads_what_a_pointer_draws(chromium):
    shutil.copytree(ROOT / "samples/web", "web")
    ingot(f"compile -o web/digits {FOR_THE_WEB}", ROOT / "samples/digits/model.onnx")
    chromium.open(Path("web/index.html").resolve())
    chromium.evaluate('await import("./main.mjs")')

    def drag(element, points):
        left, top = chromium.evaluate(
            f"const box = document.querySelector('{element}').getBoundingClientRect(); return [box.x, box.y]"
        )
        kinds = ["mousePressed", *["mouseMoved"] * (len(points) - 1), "mouseReleased"]
        for kind, (x, y) in zip(kinds, [*points, points[-1]], strict=True):
            chromium.command(
                "Input.dispatchMouseEvent", type=kind, x=left + x, y=top + y, button="left", clickCount=1
            )
        return chromium.evaluate("return document.querySelector('output').value")

    for digit, strokes in DRAWINGS.items():
        answers = [drag("canvas", stroke) for stroke in strokes]
        assert answers[-1].startswith(f"{digit} (")
        assert drag("button", [(5, 5)]) == "Draw a digit"
