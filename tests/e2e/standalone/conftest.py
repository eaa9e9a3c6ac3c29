from harness.pretrained import minilm, mobilenetv2  # noqa: F401
from harness.web import chromium, node  # noqa: F401
