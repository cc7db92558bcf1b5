"""The pulse in the mean colour of skin: POS, a band-pass, Gabor wavelets and the highest peak, as in FORPHEUS.

POS is Algorithm 1 of Wang et al., "Algorithmic principles of remote PPG", 2017. The confidence is not in either paper.
"""

from math import hypot, isfinite
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from scipy.fft import dct, idct
from scipy.signal import zoom_fft
from scipy.special import fdtrc

from asobi.core.errors import AsobiError

Array = NDArray[np.float64]
Band = tuple[float, float]

BAND: Band = (0.7, 3.0)  # Hz. The paper's begins at 1, and so misses a pulse under 60 a minute.
USABLE = 0.5  # the least confidence at which to use a pulse
PLANE = np.array([[0.0, 1.0, -1.0], [-2.0, 1.0, 1.0]])  # orthogonal to the skin's tone; from POS
POS_WINDOW = 1.6  # s; from POS
# The rest are assumed.
SHORTEST, LONGEST = 4.0, 20.0  # s. Less tells nothing, and more is cut into pieces, since a pulse drifts.
SKIRT = 0.2  # Hz outside the band, over which the band-pass closes
WAVELET = 2.0  # s, the standard deviation of a wavelet's Gaussian
HOP, STEP = 0.5, 0.01  # s and Hz between wavelets
WANDER = 0.12  # Hz to either side of a peak that are still the pulse
LEAK = 0.2  # the share of a change in brightness that may show as colour, from a tinted lamp or a camera's curve
FAINTEST, TINY = 1e-4, 1e-20  # of the colour: too faint for a pulse in skin, and a guard against dividing by zero
REDDEST = 2.0  # noise's power may fall with frequency by up to this exponent, as a random walk's does
# The bound on the chance of such a peak in noise, at which the confidence is USABLE. The bound is loose: this was
# chosen so that about 1 % of drawn noise passes.
FALSE_ALARM = 0.05


class Pulse(NamedTuple):
    """Beats a minute, and a confidence from 0 to 1."""

    bpm: float
    confidence: float


NO_PULSE = Pulse(0.0, 0.0)


def estimate_pulse(rgb: ArrayLike, fps: float, *, band: Band = BAND) -> Pulse:
    """`(bpm, confidence)` from `(n, 3)` mean colours of skin, on any scale. Under 0.5, do not use the pulse.

    `band` is in hertz. A row that is NaN, or not above zero, is a lost frame. Under 4 s of frames, or a colour
    that never changes, gives `(0, 0)`. Over 20 s gives the median of its pieces.
    """
    check_band(band, fps)
    try:
        colours = np.asarray(rgb, np.float64)
    except (TypeError, ValueError) as error:
        raise AsobiError(f"rgb must be an array of numbers: {error}") from error
    if colours.ndim != 2 or colours.shape[1] != 3:
        raise AsobiError(f"rgb must have the shape (n, 3), not {colours.shape}")
    count = max(int(np.ceil(len(colours) / (LONGEST * fps))), 1)
    pulses = [_in_piece(piece, fps, band) for piece in np.array_split(colours, count)]
    best = [pulse for pulse in pulses if pulse.confidence >= USABLE] or [max(pulses, key=lambda one: one.confidence)]
    return Pulse(float(np.median([one.bpm for one in best])), float(np.median([one.confidence for one in pulses])))


def check_band(band: Band, fps: float) -> None:
    if np.shape(band) != (2,) or not (band[0] > SKIRT and band[1] >= band[0] + 0.5):
        raise AsobiError(f"the band must be (low, high) in hertz, above {SKIRT} and at least 0.5 wide, not {band}")
    if not (isfinite(fps) and fps > 2 * band[1]):
        raise AsobiError(f"a pulse of up to {band[1]:g} hertz needs over {2 * band[1]:g} frames a second, not {fps:g}")


def _in_piece(colours: Array, fps: float, band: Band) -> Pulse:
    seen = np.flatnonzero((np.isfinite(colours) & (colours > 0)).all(axis=1))
    if (duration := len(seen) / fps) < SHORTEST:
        return NO_PULSE
    # The logarithm does for POS's division by the mean, and makes it exact for light of any changing strength.
    logs = np.array([np.interp(np.arange(seen[0], seen[-1] + 1), seen, one) for one in np.log(colours[seen].T)])
    changes = band_pass(logs, fps, band)
    signal = pos(changes, fps)
    brightness = changes.mean(axis=0)
    signal -= brightness * np.clip(signal @ brightness / (brightness @ brightness + TINY), -LEAK, LEAK)
    if signal.std() < FAINTEST:
        return NO_PULSE
    hertz = np.arange(band[0] - STEP, band[1] + 1.5 * STEP, STEP)
    power = gabor(signal, fps, hertz).mean(axis=0)
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    if not len(peaks):
        return NO_PULSE
    peak = peaks[power[peaks].argmax()]
    before, top, after = np.log(power[peak - 1 : peak + 2])
    rate = hertz[peak] + STEP * (after - before) / (2 * (2 * top - before - after))
    return Pulse(60 * rate, _confidence(hertz, power, peaks, rate, duration))


def band_pass(signals: Array, fps: float, band: Band) -> Array:
    """Flat within the band, so that a slow pulse does not lose to its own overtone."""
    hertz = np.arange(signals.shape[-1]) * fps / (2 * signals.shape[-1])
    gain = np.interp(hertz, [band[0] - SKIRT, *band, band[1] + SKIRT], [0, 1, 1, 0])
    return np.asarray(idct(gain * dct(signals)))


def pos(changes: Array, fps: float) -> Array:
    """The pulse's signal, from `(3, n)` relative changes in red, green and blue."""
    tints = PLANE @ changes
    length = round(POS_WINDOW * fps)
    first, second = sliding_window_view(tints, length, axis=1).std(axis=2)
    alphas = first / (second + TINY)
    # Adding the overlapping windows up weights each sample by the alphas of those that hold it.
    return np.asarray(tints[0] + tints[1] * _spread(alphas, length) / _spread(np.ones_like(alphas), length))


def _spread(values: Array, length: int) -> Array:
    return np.convolve(values, np.ones(length))


def gabor(signal: Array, fps: float, hertz: Array) -> Array:
    """The spectrogram: power by time and frequency. Every wavelet has the same Gaussian."""
    times = np.arange(len(signal)) / fps
    gaussians = np.exp(-0.5 * ((times - np.arange(HOP / 2, times[-1], HOP)[:, None]) / WAVELET) ** 2)
    return np.asarray(abs(zoom_fft(gaussians * signal, hertz[[0, -1]], len(hertz), fs=fps, endpoint=True)) ** 2)


def _confidence(hertz: Array, power: Array, peaks: NDArray[np.intp], rate: float, duration: float) -> float:
    """The lesser of two: that noise would not give such a peak, and that no other peak rivals it."""
    multiple = np.maximum(np.round(hertz / rate), 1)
    rest = abs(hertz - multiple * rate) > hypot(WANDER, 1 / duration) * np.sqrt(multiple)  # nor is an overtone noise
    own = ~rest & (multiple == 1)
    # A stretch of noise has twice its width times its duration in degrees of freedom, which gives an F test.
    freedoms = [2 * duration * STEP * part.sum() for part in (own, rest)]
    if freedoms[1] < 1:
        return 0.0
    redness = np.clip(-np.polyfit(np.log(hertz[rest]), np.log(power[rest]), 1)[0], 0, REDDEST)
    whitened = power * hertz**redness
    chance = fdtrc(*freedoms, whitened[own].mean() / whitened[rest].mean()) * duration * np.ptp(hertz)
    rival = power[peaks[rest[peaks]]].max(initial=0) / power[peaks].max()
    return float(min(FALSE_ALARM / (FALSE_ALARM + chance), 1 - rival))
