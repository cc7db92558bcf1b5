"""Drivers. Each gives SI units, and raises `Fault` sooner than hand on anything doubtful."""
