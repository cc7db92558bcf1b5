"""Whether an outline at chest height has the shape of a person, and not that of a wall, a corner or two legs."""

from math import inf, sqrt

from asobi.core.kernel import kernel
from asobi.core.records import Rows
from asobi.perception.bodies import CLEAR, Body
from asobi.perception.fitting import Sample, fit_line, fit_torso
from asobi.physics.geometry import clamp

# All fitted to ray-cast people and pilasters, and to the corridor of the RobAIR recording 16-55-12.
FLAT = 0.021  # m r.m.s. from a line, below which an outline is flat ...
FLAT_TORSO = 0.013  # m ... and this for its part on the ellipse, or where there is little noise
SIDE_ON = 0.36  # m of width, below which an arm and the torso behind it can line up and look flat
BOARD = 0.55  # m of width, above which an outline is flat if it is so without ...
STRAYS = 2  # ... this many spots at each end
HOLLOW = 0.1  # m by which the middle of an inner corner lies behind its ends
FEW = 5  # spots, below which the shape says nothing
ON_TORSO = 0.04  # m in front of the ellipse, within which a spot is the torso's and not an arm's
CLOSE_FIT, FAIR_FIT, LOOSE_FIT = 0.029, 0.047, 0.055  # m r.m.s.: for a body that is not clear, one that is, and a doubt
CORNER, TORSO_CORNER = 0.5, 0.8  # of the misfit, overall and on the ellipse: two lines that beat either are a corner
CENTRE_IN_VIEW = 0.04  # m inside both ends, for a body that is not clear ...
STANDS_OUT = 0.3  # m ... and how far it must be in front of its neighbour at one end
SOLID_SHARE = 0.2  # of the width that must be torso, at least
SOLID = 0.14  # m of torso in view, at least, where legs are also expected


@kernel
def _on_torso(samples: Rows[Sample], depth: float) -> tuple[float, float, int]:
    """The width in all, the r.m.s. misfit and the number of the samples that the fit left to the torso."""
    solid, misfit, count = 0.0, 0.0, 0
    for index in range(len(samples)):
        off = samples[index].centre - depth
        if off >= -ON_TORSO:
            solid, misfit, count = solid + samples[index].width, misfit + off * off, count + 1
    return solid, sqrt(misfit / count), count


@kernel
def _from_corner(samples: Rows[Sample]) -> float:
    """The r.m.s. distance from the best two straight lines."""
    least, count = inf, len(samples)
    for tip in range(1, count - 1):
        right, left = fit_line(samples[: tip + 1], -inf), fit_line(samples[tip:], -inf)
        least = min(least, (tip * right**2 + (count - tip) * left**2) / count)
    return sqrt(least)


@kernel
def _is_board(samples: Rows[Sample], across: float) -> bool:
    """Whether the outline is flat but for its noise. A real back is nearly so, and passes only if the noise is low."""
    trim = STRAYS if across > BOARD and len(samples) > 2 * FEW else 0
    middle, roughness = samples[trim : len(samples) - trim], 0.0
    for index in range(1, len(middle) - 1):
        roughness += (middle[index - 1].depth - 2.0 * middle[index].depth + middle[index + 1].depth) ** 2
    noise = sqrt(roughness / (6.0 * max(len(middle) - 2, 1)))
    return fit_line(middle, -inf) < clamp(2.0 * noise, FLAT_TORSO, FLAT)


@kernel
def judge_torso(samples: Rows[Sample], right: float, left: float, or_legs: bool, body: Body) -> bool:
    """Whether the samples could be a person. If so, `body` gets its grades, and its centre as depth + i side.

    `right` and `left` are the clearances of the ends. What stands clear at both need only not be flat or hollow.
    Whatever touches something, or is partly hidden, must look the part.
    """
    flat, clearance = fit_line(samples, -inf) < FLAT, min(right, left)
    if len(samples) < 2 or (flat and clearance <= 0.0):
        return False
    body.clear = clearance > CLEAR
    body.centre, misfit = fit_torso(samples, right > 0.0, left > 0.0, body.clear)
    solid, torso_misfit, on_torso = _on_torso(samples, body.centre.real)
    if misfit > LOOSE_FIT or (or_legs and solid < SOLID):
        return False
    low, high = samples[0].side, samples[-1].side
    across, corner = high - low + samples[0].width, _from_corner(samples)
    if body.clear:
        hollow = samples[len(samples) // 2].depth - (samples[0].depth + samples[-1].depth) / 2.0 > HOLLOW
        unlike = _is_board(samples, across) or (hollow and corner < CORNER * misfit)
        plausible = not unlike or across < SIDE_ON or len(samples) < FEW
        body.sure = body.shapely = plausible and misfit < FAIR_FIT and solid > SOLID_SHARE * across
        return True
    body.shapely = (
        not flat
        and misfit < CLOSE_FIT
        and on_torso >= FEW
        and corner > max(CORNER * misfit, TORSO_CORNER * torso_misfit)
        and fit_line(samples, body.centre.real - ON_TORSO) > FLAT_TORSO
        and low + CENTRE_IN_VIEW < body.centre.imag < high - CENTRE_IN_VIEW
    )
    body.sure = body.shapely and max(right, left) > STANDS_OUT
    return corner > CORNER * misfit and on_torso >= FEW
