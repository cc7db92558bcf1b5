"""Simulated and recorded people, shared by the games.

- `person_model` has a simulated person's dimensions, and how they start, stop and turn.
- `routes` moves a person along timed waypoints.
- `sway` has how a person stops abruptly, and how they sway while they try to keep still.
- `tracks` reads a table of recorded people.
"""
