from harness.pretrained import minilm, mobilenetv2  # noqa: F401
