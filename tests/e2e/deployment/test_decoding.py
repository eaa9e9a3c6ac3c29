"""Caches that are bound with --cache, through the C ABI, the command line and the sample."""

import json
from pathlib import Path

import numpy as np
import pytest

from cuda_rig.driver import Driver
from cuda_rig.machines import in_child
from cuda_rig.runtime import CUDA, IngotError, Model, Tensor, call, library
from harness import (
    BUILD,
    assert_close,
    compile_case,
    execute,
    graph,
    integers,
    normal,
    op,
    reference,
    refused,
)
from harness.decoders import (
    CACHE_FLAG,
    LONGEST,
    VOCABULARY,
    caches,
    decoder,
    host_array,
    step_inputs,
    whole_answer,
)
from ingot._abi import OPENCL

# A prompt, single tokens, a few at once, and enough that a cache must move to grow.
ENDS = [9, 10, 11, 14, 255, 256, 257, 258]
FORMS = [("exported", False), ("standard", False), ("contrib", False), ("contrib", True), ("scattered", True)]


def tokens(batch, length):
    return integers(batch, length, low=0, high=VOCABULARY)


class Conversation(Model):
    def __init__(self, pair, text, cache_device=(0, 0)):
        super().__init__(pair)
        self.text, self.cache_device = text, cache_device

    def step(self, start, end, past=None, present=None):
        """By default the caches are left to the Context. Returns the logits and the caches' tensors."""
        inputs = [*step_inputs(self.text, start, end).values(), *(past or [Tensor()] * 2)]
        outputs = self.run(inputs, [Tensor(), *(present or [Tensor(device=self.cache_device)] * 2)])
        return host_array(outputs[0]), outputs[1:]

    def follow(self, ends, start=0):
        """Each step must give the logits that the whole text has there."""
        expected = whole_answer(self.text)["logits"]
        for end in ends:
            logits, kept = self.step(start, end)
            assert_close({"logits": logits}, {"logits": expected[:, start:end]}, what=f"up to token {end}")
            start = end
        return kept

    def truncate(self, length):
        call("ingot_context_truncate_cache", self.context, length)

    def length(self):
        return library().ingot_context_cache_length(self.context)


def follow_two_texts(pair, batch, next_batch, is_fixed):
    with Conversation(pair, tokens(batch, ENDS[-1])) as talk:
        keys, _ = talk.follow(ENDS)
        assert talk.length() == (LONGEST if is_fixed else ENDS[-1])
        assert_close({"": host_array(keys)[:, :, : ENDS[-1]]}, {"": whole_answer(talk.text)["present.key"]})

        talk.truncate(0)
        talk.text = tokens(next_batch, 4)
        talk.follow([3, 4])


@pytest.mark.parametrize(("spelling", "is_fixed"), FORMS)
def test_steps_give_what_the_whole_text_does_and_copy_no_cache(spelling, is_fixed):
    pair = compile_case(decoder(spelling, is_fixed), f"{CACHE_FLAG} --dim batch=1")
    follow_two_texts(pair, 1, 1, is_fixed)

    plan = json.loads(Path("model.json").read_text())
    calls = [(plan["kernels"][s["kernel"]], s["buffers"]) for s in pair.usual_steps() if s["op"] == "call"]
    assert len(plan["caches"]) == 2
    for cache in plan["caches"]:
        past, present = plan["inputs"][cache["input"]]["buffer"], plan["outputs"][cache["output"]]["buffer"]
        users = [kernel.split("_")[0] for kernel, buffers in calls if past in buffers or present in buffers]
        assert users == ["routine", "attention"]


@pytest.mark.parametrize(
    ("spelling", "is_fixed", "flags"),
    [("standard", False, ""), ("exported", False, "-O0"), ("scattered", True, "-O0 --checked")],
)
def test_a_free_batch_may_change_from_one_text_to_the_next(spelling, is_fixed, flags):
    follow_two_texts(compile_case(decoder(spelling, is_fixed), f"{CACHE_FLAG} {flags}"), 2, 3, is_fixed)


@pytest.fixture
def talk():
    with Conversation(compile_case(decoder("exported"), f"{CACHE_FLAG} -O0"), tokens(2, 12)) as conversation:
        yield conversation


def test_a_cache_stays_in_place_and_can_be_cut_or_replaced(talk):
    place = talk.follow([5])[0].data
    assert talk.follow([6, 7], start=5)[0].data == place

    talk.truncate(4)
    talk.text[:, 4:] = tokens(2, 8)
    views = talk.follow([6], start=4)
    _, views = talk.step(6, 7, past=views, present=views)
    assert (views[0].data, talk.length()) == (place, 7)

    saved = [host_array(view) for view in views]
    talk.truncate(0)
    talk.step(7, 9, past=saved)
    talk.follow([10, 12], start=9)


def test_a_refused_or_failed_step_leaves_the_cache_as_it_was(talk):
    views = talk.follow([5])
    longer = [np.zeros((2, 2, 6, 16), np.float32) for _ in views]
    with pytest.raises(IngotError, match=r'"present\.key" must be left to the Context'):
        talk.step(5, 6, present=longer)
    with pytest.raises(IngotError, match=r'"past\.value" points into the Context\'s cache "present\.key"'):
        talk.step(5, 6, past=[views[0], Tensor(views[0].data, (1, 0), 4, (2, 32, 1), views[0].shape)])
    with pytest.raises(IngotError, match=r"cannot cut .* to 6 entries: it has 5"):
        talk.truncate(6)
    with pytest.raises(IngotError, match="RUN_FAILED"):
        talk.step(6, 7)  # the mask is too long

    text = talk.text
    talk.text = text[:1]
    with pytest.raises(IngotError, match=r"present\.key.*sizes differ: 2 and 1"):
        talk.step(5, 6)
    talk.text = np.full_like(text, VOCABULARY)
    with pytest.raises(IngotError, match="out of range"):
        talk.step(5, 6)
    talk.text = text
    talk.follow([6, 7], start=5)


def test_a_growing_cache_cannot_share_the_callers_memory(talk):
    present = [np.zeros((2, 2, 6, 16), np.float32) for _ in range(2)]
    past = [array.reshape(-1)[: 2 * 2 * 5 * 16].reshape(2, 2, 5, 16) for array in present]
    with pytest.raises(IngotError, match=r'shares the memory of input "past\.\w+", but is longer'):
        talk.step(5, 6, past, present)


def follow_in_own_buffers(pair):
    with Conversation(pair, tokens(1, 9)) as talk:
        buffers = list(caches(1, 20).values())
        logits = [talk.step(start, end, buffers, buffers)[0] for start, end in [(0, 7), (7, 8), (8, 9)]]
        actual = {"logits": np.concatenate(logits, 1), "present.key": buffers[0][:, :, :9]}
        assert_close(actual | {"present.value": buffers[1][:, :, :9]}, whole_answer(talk.text))
        assert talk.length() == 0


def test_the_caller_may_pass_one_buffer_as_past_and_present():
    follow_in_own_buffers(compile_case(decoder("contrib"), CACHE_FLAG))


def test_bound_tensors_can_still_be_given_and_taken():
    """Caches along other axes, of other types, that wrap, and that samples fill to different lengths."""
    case = graph(
        """a2 = Concat <axis = 0> (a1, x)  b2 = Concat <axis = 2> (b1, half)
        c2 = Concat <axis = 0> (c1, starts)  d2 = TensorScatter <mode = "circular"> (d1, x, starts)""",
        {
            "a1": normal(5, 3, 9),
            "b1": normal(2, 3, 5, dtype=np.float16),
            "c1": integers(5),
            "d1": normal(2, 5, 9),
        },
        x=normal(2, 3, 9),
        half=normal(2, 3, 4, dtype=np.float16),
        starts=np.array([4, 1]),
        opset=24,
    )
    given = case.inputs
    wrapped = given["d1"].copy()
    wrapped[0, [4, 0, 1]], wrapped[1, 1:4] = given["x"]
    parts = {"a2": ("a1", "x", 0), "b2": ("b1", "half", 2), "c2": ("c1", "starts", 0)}
    expected = {y: np.concatenate([given[a], given[b]], axis) for y, (a, b, axis) in parts.items()}
    assert_close(compile_case(case.freed([5]), "--cache *1=*2").run(given), expected | {"d2": wrapped}, 0)

    for dtype, tolerance in [(np.float32, 1e-5), (np.float16, 5e-3)]:
        new = (normal(2, 1, width, dtype=dtype) for width in (64, 32, 32))
        past = (normal(2, 2, 7, 16, dtype=dtype) for _ in range(2))
        lengths = np.int32([7, 3]), np.array(8, np.int32)
        heads = {"num_heads": 4, "kv_num_heads": 2}
        ragged = op("GroupQueryAttention", *new, *past, *lengths, outputs=3, domain="com.microsoft", **heads)
        pair = compile_case(ragged, "--cache x3=y1 --cache x4=y2")
        assert_close(pair.run(ragged.inputs), reference(ragged), tolerance)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("a", "is not INPUT=OUTPUT"),
        ("past*=grown", r'"past\*", but the model has no such input'),
        ("a=absent", '"absent", but the model has no such output'),
        ("a=grown --cache a=turned", 'binds "a" twice'),
        ("x=grown", "not the input with new entries added"),
        ("b=turned", "read elsewhere"),
        ("c=longer", "length is fixed"),
    ],
)
def test_a_wrong_binding_is_refused(flags, cause):
    nodes = """grown = Concat <axis = 0> (a, x)  turned = Concat <axis = 0> (b, x)  other = Neg(b)
        longer = Concat <axis = 0> (c, x)"""
    graph(nodes, a=normal(5, 2), b=normal(5, 2), c=normal(4, 2), x=normal(3, 2)).freed([5]).save()
    refused(f"compile model.onnx -o model --cache {flags}", cause)


def test_a_size_that_only_the_cache_has_must_be_given_once():
    case = op("TensorScatter", normal(1, 5, 3), normal(1, 2, 3), opset=24)
    case.model.graph.input[0].type.tensor_type.shape.dim[2].dim_param = "width"
    with Model(compile_case(case, "--cache x0=y0")) as model:
        with pytest.raises(IngotError, match='no other input gives its size "width"'):
            model.run([Tensor(), case.inputs["x1"]], [Tensor()])
        model.run(list(case.inputs.values()), [Tensor()])
        with pytest.raises(IngotError, match="a fixed number"):
            call("ingot_context_truncate_cache", model.context, 2)


def follow_on_gpu(pair, device):
    with Conversation(pair, tokens(1, 258), device) as talk:
        talk.follow([3, 4, 256, 257, 258])
        talk.cache_device = (0, 0)
        with pytest.raises(IngotError, match="with the GPU as its device"):
            talk.step(0, 1)


@pytest.mark.usefixtures("hurried_pocl")
@in_child
def test_caches_stay_on_an_opencl_device():
    pair = compile_case(decoder("contrib"), f"{CACHE_FLAG} --dim batch=1 --target opencl")
    follow_on_gpu(pair, (OPENCL, 0))
    follow_in_own_buffers(pair)
    text = tokens(1, 5)
    assert_close(pair.run(step_inputs(text, 0, 5) | caches(1, 0)), whole_answer(text))


@in_child
def test_a_fixed_cache_stays_on_a_cuda_device(gpu):
    Driver(gpu)
    follow_on_gpu(
        gpu.compile(decoder("scattered", has_fixed_cache=True), flags=f"{CACHE_FLAG} --dim batch=1"),
        (CUDA, 0),
    )


@pytest.mark.parametrize(("spelling", "is_fixed"), [("exported", False), ("scattered", True)])
def test_the_sample_generates_the_likeliest_tokens(spelling, is_fixed):
    compile_case(decoder(spelling, is_fixed), f"{CACHE_FLAG} --dim batch=1")
    prompts = [[3, 1, 4, 1, 5, 9, 2, 6], [7]]
    given = "".join(" ".join(map(str, prompt)) + "\n" for prompt in prompts)
    lines = execute(BUILD / "generate", "model.json", 12, input=given).stdout.splitlines()
    for prompt, line in zip(prompts, lines, strict=True):
        made = [int(word) for word in line.split()]
        logits = whole_answer(np.array([prompt + made]))["logits"]
        assert made == logits[0, len(prompt) - 1 : len(prompt) + 11].argmax(1).tolist()


def test_the_sample_needs_a_bound_cache():
    compile_case(decoder("exported"), "-O0")
    assert "--cache" in execute(BUILD / "generate", "model.json", 3, input="1 2\n", status=1).stderr
