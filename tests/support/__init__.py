"""Harnesses and data loaders for the tests. The benchmarks import some of them, and mypy checks those."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
"""The root of the repository."""
