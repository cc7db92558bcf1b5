"""Draws the README's clips: `learned` in the benchmark's first episode of each game, in PyBullet."""

from pathlib import Path
from typing import Any

from asobi.evaluation.benchmark.clips import render_clip

GAMES: dict[str, tuple[str, dict[str, Any]]] = {
    "tag": ("TagArena-v0", {}),
    "darumasan": ("DarumasanApproach-v1", {}),
    "goalie": ("GoalieDive-v1", {"aim": 0.6, "speed": 2.5, "distance": 2.2}),  # a shot that calls for a dive
    "pingpong": ("PingPong-v1", {}),
}

for game, (env_id, options) in GAMES.items():
    picture = render_clip(env_id, {"learned": "learned"}, options, 0, "bullet")
    Path(__file__).with_name(f"{game}.webp").write_bytes(picture)
