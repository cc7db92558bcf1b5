"""A manifest for each built-in game. It names the game's code as strings, so importing it loads none of that code."""

from importlib import import_module

from asobi.core.registry import Entry

ENTRIES: tuple[Entry, ...] = tuple(
    entry
    for game in ("tag", "darumasan", "goalie", "pingpong")
    for entry in import_module(f"{__name__}.{game}").ENTRIES
)
"""The built-in environments, in the order of `asobi list`."""
