"""Scripts that measure the figures in docs/. Run one from the repository's root, as `python -m benchmarks.NAME`.

A harness that a test also uses is in tests/support/.
"""
