"""`asobi bench`, which compares policies on the same episodes. See docs/benchmark.md.

`plan` decides what to evaluate, and `run` evaluates it. `results` holds the statistics of the evaluations, and
`report` and `html_report` present them.
"""
