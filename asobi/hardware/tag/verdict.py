"""How the game stands by a real robot's own senses, since it has no referee."""

from math import inf
from typing import Any

from asobi.envs.people.gait import BODY_RADIUS
from asobi.envs.tag.perception import Onboard, Raw


def judge(truth: Any, raw: Raw, onboard: Onboard) -> None:
    """Bring a row of `Truth` up to date. It cannot know of somebody who comes too near in the lidar's blind sector."""
    now, then = raw.motion, raw.scan_motion
    truth["time"], truth["robot"] = raw.time, (now.speed, now.turn_rate, (now.position, now.facing))
    truth["count"] = len(onboard.players)
    for index, player in enumerate(onboard.players):
        truth["players"][index] = (then.position + then.facing * player, 0j, 0.0, BODY_RADIUS)
    if onboard.players:
        truth["nearest"] = abs(onboard.players[0])
    truth["clearance"] = abs(onboard.people[0]) if onboard.people else inf
    if onboard.touched:
        truth["touched_at"] = min(truth["touched_at"], raw.time)
