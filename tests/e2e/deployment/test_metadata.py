"""What a model's file says about itself and its ports travels in the pair."""

from pathlib import Path

import onnxruntime

import ingot as runtime
from harness import compile_case, ingot, ingot_json, parsed

DICTIONARY = "\n".join(chr(code) for code in range(0x4E00, 0x9000)) + '\0"\\\x1b[2J\u202e'


def described():
    case = parsed(
        """net (float[batch, ?, 3] x, seq(double[]) s, optional(int64[2]) o)
        => (float[batch, ?, 3] y, int64 n) { y = Relu(x)  n = SequenceLength(s) }"""
    )
    model = case.model
    model.producer_name, model.producer_version, model.domain = "maker", "1.2", "org.example"
    model.doc_string, model.graph.doc_string, model.model_version = "two\nlines", "inner", 2**62
    for key, value in [("twice", "1"), ("character", DICTIONARY), ("\x1b[H", ""), ("twice", "2")]:
        model.metadata_props.add(key=key, value=value)
    return case


def test_python_reports_what_onnx_runtime_does():
    model = runtime.Model(compile_case(described(), "--dim batch=4").prefix)
    session = onnxruntime.InferenceSession("model.onnx")
    ours, theirs = model.metadata, session.get_modelmeta()
    assert ours.properties == theirs.custom_metadata_map
    assert (ours.model_version, ours.producer_version) == (theirs.version, "1.2")
    for name in ("producer_name", "domain", "description", "graph_name", "graph_description"):
        assert getattr(ours, name) == getattr(theirs, name)

    ports = model.inputs | model.outputs
    for port in [*session.get_inputs(), *session.get_outputs()]:
        assert ports[port.name].declared_type == port.type
        assert list(ports[port.name].declared_shape or []) == port.shape
    assert ports["x"].shape[0] == 4
    assert (ports["s"].declared_shape, ports["n"].declared_shape) == (None, ())


def test_inspect_shows_it_safely():
    compile_case(described())
    metadata = ingot_json("inspect model.onnx")["metadata"]
    assert metadata == ingot_json("inspect model.json")["metadata"]
    assert metadata["properties"] == {"twice": "2", "character": DICTIONARY, "\x1b[H": ""}
    for path in ("model.onnx", "model.json"):
        text = ingot(f"inspect {path}").stdout
        assert "org.example" in text
        assert "一" in text
        assert all(line.isprintable() and len(line) < 1000 for line in text.splitlines())


def test_bytes_that_are_not_text_survive():
    case = parsed("g (float[1] x) => (float[1] y) { y = Relu(x) }")
    case.model.metadata_props.add(key="KEY", value="VALUE")
    content = case.model.SerializeToString().replace(b"KEY", b"k\xffy").replace(b"VALUE", b"\xc3\0\xfe\x9b!")
    Path("model.onnx").write_bytes(content)
    ingot("compile model.onnx -o model")
    assert runtime.Model("model").metadata.properties == {"k\udcffy": "\udcc3\0\udcfe\udc9b!"}
    report = ingot_json("inspect model.json")
    assert report["metadata"]["properties"] == {"k\\xffy": list(b"\xc3\0\xfe\x9b!")}
    assert report["version"] == 1
    assert "\\xfe\\x9b!" in ingot("inspect model.json").stdout
