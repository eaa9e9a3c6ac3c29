"""Encoders and decoders that share one pair."""
