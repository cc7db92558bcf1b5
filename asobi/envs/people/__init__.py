"""Simulated and recorded people, shared by the games."""
