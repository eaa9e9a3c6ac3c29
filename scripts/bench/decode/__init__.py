"""Generates text token by token, against the peers and llama.cpp: `scripts/benchmark decode`."""
