"""Devices at the level of their bytes, on a pseudo-terminal or loopback, moved by a simulated body."""
