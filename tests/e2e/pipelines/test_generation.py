"""An encoder and its decoders, whose Context carries all but the tokens."""

import json
import wave
from pathlib import Path

import numpy as np
import pytest

import harness
import ingot
from cuda_rig.driver import Driver
from cuda_rig.machines import NEWEST, in_child
from harness import BUILD, assert_close, execute, ingot_json, integers, load_npz, normal, refused, save_npz
from harness.pipelines import (
    ENCODER,
    ENTRIES,
    FIRST_STEP,
    FLAGS,
    LATER_STEP,
    MERGED,
    VOCABULARY,
    ByHand,
    files,
)


def follow(pair, exported):
    """Two searches with beams, and a failure in the middle of each."""
    context = ingot.Context(ingot.Model(pair), threads=2)
    is_merged = MERGED in context.model.entries
    by_hand = ByHand(exported)

    def run(entry, tokens):
        branch = {"use_cache_branch": np.bool_([entry == LATER_STEP])} if is_merged else {}
        return context.entry(MERGED if is_merged else entry).run({"input_ids": tokens, **branch})

    def step(entry, *shape):
        tokens = integers(*shape, low=0, high=VOCABULARY)
        assert_close(run(entry, tokens), {"logits": by_hand.run(entry, input_ids=tokens)})

    for time in (1500, 900):
        context.reset_states()
        features = normal(1, 80, time)
        assert context.entry(ENCODER).run({"input_features": features}) == {}
        by_hand.values.clear()
        by_hand.run(ENCODER, input_features=features)
        step(FIRST_STEP, 1, 3)
        step(LATER_STEP, 1, 1)
        for name in context.model.states:
            context.reorder_state(name, [0, 0, 0])
        by_hand.reorder([0, 0, 0])
        for rows in ([2, 0, 0], [0, 1, 2], [1, 2, 1]):
            step(LATER_STEP, 3, 1)
            context.reorder_cache(rows)
            by_hand.reorder(rows)
            for entry in (FIRST_STEP, LATER_STEP):
                with pytest.raises(ingot.RunFailedError):
                    run(entry, np.full((3, 1), VOCABULARY))
        assert context.cache_length == 7
        states = {name: context.get_state(name) for name in context.model.states}
        assert_close(states, {name: by_hand.values[name] for name in states})


def test_three_entries_pass_their_states_on(whisper, exported):
    follow(whisper, exported)


def test_memory_does_not_grow_from_sentence_to_sentence(whisper):
    context = ingot.Context(ingot.Model(whisper), threads=1)
    held = []
    for _ in range(8):
        context.entry(ENCODER).run({"input_features": normal(1, 80, 300)})
        context.entry(FIRST_STEP).run({"input_ids": np.int64([[1]])})
        context.entry(LATER_STEP).run({"input_ids": np.int64([[2]])})
        context.reorder_cache([0, 0, 0, 0])
        held.append(context.memory_bytes)
    assert len(set(held[3:])) == 1


@pytest.mark.parametrize("flags", ["-O0 --checked", "-O3"])
def test_a_merged_decoder_keeps_its_caches_through_an_if(exported, flags):
    harness.ingot(f"compile {files(exported, [ENCODER, MERGED])} -o merged {FLAGS} {flags}")
    axes = [state["cache_axis"] for state in ingot_json("inspect merged")["states"]]
    assert axes == [2, 2, None, None, None]
    follow("merged", exported)


@pytest.mark.usefixtures("hurried_pocl")
@pytest.mark.parametrize("entries", [ENTRIES, (ENCODER, MERGED)], ids=["three", "merged"])
@in_child
def test_states_stay_on_an_opencl_device(exported, entries):
    harness.ingot(f"compile {files(exported, entries)} -o model {FLAGS} --target opencl")
    follow("model", exported)
    features = normal(1, 80, 600)
    outputs = harness.Pair("model").run({"input_features": features}, f"--entry {ENCODER}")
    assert_close(outputs, {"last_hidden_state": ByHand(exported).run(ENCODER, input_features=features)})


@in_child
def test_states_stay_on_a_cuda_device(exported, gpu):
    Driver(gpu)
    harness.ingot(
        f"compile {files(exported, ENTRIES)} -o model {FLAGS} --target '{NEWEST}' --dump-code ll,ptx"
    )
    gpu.prepare("model")
    follow("model", exported)


def test_the_command_line_runs_any_entry(whisper, exported):
    by_hand = ByHand(exported)
    inputs = {"input_ids": np.int64([[5, 1]]), "encoder_hidden_states": normal(1, 4, 96)}
    save_npz("in.npz", inputs)
    save_npz("expected.npz", {"logits": by_hand.run(FIRST_STEP, **inputs)})
    harness.ingot(f"verify {whisper} --entry {FIRST_STEP} -i in.npz --expected expected.npz")
    harness.ingot(f"run {whisper} --entry {FIRST_STEP} -i in.npz -o out.npz")
    name = "present.0.encoder.key"
    assert_close({name: load_npz("out.npz")[name]}, {name: by_hand.values["past_key_values.0.encoder.key"]})

    sizes = "--dim batch=1,tokens=1,past=3,frames=5"
    report = ingot_json(f"bench {whisper} --entry {LATER_STEP} {sizes} --repeat 2 --profile")
    assert any("attention" in call["kernel"] for call in report["profile"])
    assert "digraph" in harness.ingot(f"inspect {whisper} --entry {LATER_STEP} --dot").stdout
    refused(f"run {whisper} -i in.npz", "several entries", FIRST_STEP, "--entry", status=2)
    refused(f"run {whisper} --entry decoder", 'no entry "decoder"', FIRST_STEP)
    refused(f"run {whisper} --entry {FIRST_STEP} --input-shapes input_ids:[1,1]", '"last_hidden_state"')


def test_inspect_lists_entries_and_states(whisper):
    report = ingot_json(f"inspect {whisper}")
    assert [entry["name"] for entry in report["entries"]] == list(ENTRIES)
    assert report["states"][0] == {
        "name": "past_key_values.0.decoder.key",
        "output": "present.0.decoder.key",
        "dtype": "float32",
        "shape": [-1, 2, -1, 48],
        "cache_axis": 2,
        "read_by": [LATER_STEP],
        "written_by": [FIRST_STEP, LATER_STEP],
    }
    assert ingot_json(f"inspect {whisper} --entry {FIRST_STEP}")["inputs"][0]["name"] == "input_ids"
    assert f"entry: {LATER_STEP}" in harness.ingot(f"inspect {whisper}").stdout


def test_the_flags_that_inspect_suggests_work(exported):
    models = files(exported, [ENCODER, MERGED])
    suggested = ingot_json(f"inspect {models}")["suggested_flags"]
    assert suggested == {
        "cache": ["past_key_values.*.decoder.*=present.*.decoder.*"],
        "state": [
            "encoder_hidden_states=last_hidden_state",
            "past_key_values.*.encoder.*=present.*.encoder.*",
        ],
    }
    assert ingot_json(f"inspect {files(exported, ENTRIES)}")["suggested_flags"] == suggested
    flags = harness.ingot(f"inspect {models}").stdout.splitlines()[-1].removeprefix("suggested flags:")
    harness.ingot(f"compile {models} -o model -O1 {flags}")
    follow("model", exported)


def log_mel(sound):
    padded = np.pad(np.pad(sound, (0, 480000 - len(sound))), 200, "reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, 400)[::160][:3000]
    powers = np.abs(np.fft.rfft(frames * np.hanning(401)[:400])) ** 2
    mels = np.linspace(0, 15 + 27 * np.log(8) / np.log(6.4), 82)
    edges = 1000 * np.where(mels < 15, mels / 15, 6.4 ** ((mels - 15) / 27))
    hertz = np.arange(201) * 40
    bands = [np.interp(hertz, edges[i : i + 3], [0, 2 / (edges[i + 2] - edges[i]), 0]) for i in range(80)]
    logs = np.log10(np.maximum(bands @ powers.T, 1e-10))
    return np.float32((np.maximum(logs, logs.max() - 8) + 4) / 4)[None]


def test_the_sample_transcribes_a_wav_file(whisper, exported):
    samples = np.int16(3000 * np.sin(np.arange(60000) ** 1.3 / 90) + 300 * normal(60000))
    with wave.open("talk.wav", "wb") as file:
        file.setparams((2, 2, 16000, 0, "NONE", ""))
        file.writeframes(samples.repeat(2).tobytes())
    end = VOCABULARY - 5
    config = {"decoder_start_token_id": end + 1, "no_timestamps_token_id": end + 4, "eos_token_id": end}
    config |= {"lang_to_id": {"<|en|>": end + 2}, "task_to_id": {"transcribe": end + 3}, "max_length": 16}
    Path("generation_config.json").write_text(json.dumps(config))
    Path("vocab.json").write_text(json.dumps({f"ĠÃ©{token}": token for token in range(end)}))

    by_hand = ByHand(exported)
    by_hand.run(ENCODER, input_features=log_mel(samples / 2**15))
    logits, text = by_hand.run(FIRST_STEP, input_ids=np.arange(end + 1, end + 5)[None]), ""
    while (token := logits[0, -1, : end + 1].argmax()) != end and text.count(" ") < 12:
        logits, text = by_hand.run(LATER_STEP, input_ids=np.int64([[token]])), f"{text} é{token}"
    assert len(set(text.split())) > 2
    assert execute(BUILD / "transcribe", whisper, ".", "talk.wav").stdout == f"{text}\n"
    assert "cannot read" in execute(BUILD / "transcribe", whisper, ".", "vocab.json", status=1).stderr
