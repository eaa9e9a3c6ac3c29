"""Runs the samples in samples/ray on a cluster of two nodes that never leaves this machine."""
