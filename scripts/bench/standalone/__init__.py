"""Standalone models: their headers, programs that call them, and races against the pair."""
