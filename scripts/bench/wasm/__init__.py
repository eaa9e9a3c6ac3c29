"""WebAssembly under Node and Chromium, against native code."""
