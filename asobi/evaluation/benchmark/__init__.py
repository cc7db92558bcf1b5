"""`asobi bench`: the protocol, its statistics and its reports. See docs/benchmark.md."""
