"""Artifacts that earlier compilers wrote. See README.md."""
