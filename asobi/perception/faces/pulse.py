"""Estimating the pulse from the mean colour of skin (remote photoplethysmography), as in the FORPHEUS paper.

The steps are a band-pass filter, POS, a spectrogram of Gabor wavelets, and its highest peak. POS, the plane orthogonal
to the skin, is Algorithm 1 of Wang et al., "Algorithmic principles of remote PPG", 2017. The confidence is not in
either paper.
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
"""The lowest and the highest frequency, in hertz."""

PULSE_BAND: Band = (0.7, 3.0)  # the paper's begins at 1 Hz, and so misses a pulse of under 60 a minute
MIN_PULSE_CONFIDENCE = 0.5  # for a pulse to be used

# These are from POS.
_POS_PROJECTION = np.array([[0.0, 1.0, -1.0], [-2.0, 1.0, 1.0]])  # onto the plane orthogonal to the skin's tone
_POS_WINDOW = 1.6  # s

# The rest are assumed.
MIN_DURATION = 4.0  # s; a shorter signal tells nothing
_MAX_PIECE_DURATION = 20.0  # s; a longer signal is cut into pieces, because a pulse drifts
_MIN_BANDWIDTH = 0.5  # Hz
_TRANSITION_WIDTH = 0.2  # Hz outside the band, over which the filter's gain falls to zero
_WAVELET_STD = 2.0  # s, of a wavelet's Gaussian
_TIME_STEP = 0.5  # s between wavelets
_FREQUENCY_STEP = 0.01  # Hz between wavelets
_PEAK_HALF_WIDTH = 0.12  # Hz to each side of a peak that still belong to the pulse
_MAX_BRIGHTNESS_LEAK = 0.2  # of a change in brightness, which a tinted lamp or a camera's tone curve turns into colour
_MIN_AMPLITUDE = 1e-4  # relative to the colour; a fainter signal cannot be a pulse in skin
_EPSILON = 1e-20  # this avoids dividing by zero
_MAX_NOISE_EXPONENT = 2.0  # the noise's power may fall with frequency by up to this exponent, as a random walk's does
# The confidence is 0.5 when the bound on the chance that noise gives such a peak has this value. The bound is loose, so
# this was chosen so that about 1 % of simulated noise passes.
_FALSE_ALARM_BOUND = 0.05


class Pulse(NamedTuple):
    """A pulse in beats a minute, and a confidence from 0 to 1."""

    bpm: float
    confidence: float


NO_PULSE = Pulse(0.0, 0.0)


def estimate_pulse(rgb: ArrayLike, fps: float, *, band: Band = PULSE_BAND) -> Pulse:
    """Estimate the pulse from the mean colour of skin in each frame.

    Args:
        rgb: The colours, of shape `(n, 3)`, on any scale. A row that is NaN, or not above zero, is a lost frame.
        fps: The frames per second.
        band: The lowest and the highest pulse to look for, in hertz.

    Returns:
        `(bpm, confidence)`. Do not use the pulse if the confidence is under 0.5. Less than 4 s of frames, or a colour
        that never changes, gives `(0, 0)`. More than 20 s is cut into pieces, and gives their median.
    """
    check_band(band, fps)
    try:
        colours = np.asarray(rgb, np.float64)
    except (TypeError, ValueError) as error:
        raise AsobiError(f"rgb must be an array of numbers: {error}") from error
    if colours.ndim != 2 or colours.shape[1] != 3:
        raise AsobiError(f"rgb must have the shape (n, 3), not {colours.shape}")
    piece_count = max(int(np.ceil(len(colours) / (_MAX_PIECE_DURATION * fps))), 1)
    pulses = [_estimate_piece(piece, fps, band) for piece in np.array_split(colours, piece_count)]
    trusted = [pulse for pulse in pulses if pulse.confidence >= MIN_PULSE_CONFIDENCE]
    if not trusted:
        trusted = [max(pulses, key=lambda pulse: pulse.confidence)]
    bpm = np.median([pulse.bpm for pulse in trusted])
    confidence = np.median([pulse.confidence for pulse in pulses])
    return Pulse(float(bpm), float(confidence))


def check_band(band: Band, fps: float) -> None:
    """Raise an error unless the band is valid, and lies below the Nyquist frequency of `fps`."""
    if np.shape(band) != (2,) or not (band[0] > _TRANSITION_WIDTH and band[1] >= band[0] + _MIN_BANDWIDTH):
        raise AsobiError(
            f"the band must be (low, high) in hertz, above {_TRANSITION_WIDTH} and at least {_MIN_BANDWIDTH} wide, "
            f"not {band}"
        )
    if not (isfinite(fps) and fps > 2 * band[1]):
        raise AsobiError(f"a pulse of up to {band[1]:g} hertz needs over {2 * band[1]:g} frames a second, not {fps:g}")


def _estimate_piece(colours: Array, fps: float, band: Band) -> Pulse:
    valid_frames = np.flatnonzero((np.isfinite(colours) & (colours > 0)).all(axis=1))
    duration = len(valid_frames) / fps
    if duration < MIN_DURATION:
        return NO_PULSE
    # The logarithm replaces POS's division by the mean, and is exact however the light's strength changes.
    frames = np.arange(valid_frames[0], valid_frames[-1] + 1)
    logs = np.array([np.interp(frames, valid_frames, channel) for channel in np.log(colours[valid_frames].T)])
    changes = _band_pass(logs, fps, band)
    signal = _pos(changes, fps)
    brightness = changes.mean(axis=0)
    leak = signal @ brightness / (brightness @ brightness + _EPSILON)
    signal -= brightness * np.clip(leak, -_MAX_BRIGHTNESS_LEAK, _MAX_BRIGHTNESS_LEAK)
    if signal.std() < _MIN_AMPLITUDE:
        return NO_PULSE

    frequencies = np.arange(band[0] - _FREQUENCY_STEP, band[1] + 1.5 * _FREQUENCY_STEP, _FREQUENCY_STEP)
    power = _gabor_spectrogram(signal, fps, frequencies).mean(axis=0)
    peaks = 1 + np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:]))
    if not len(peaks):
        return NO_PULSE
    highest = peaks[power[peaks].argmax()]
    before, top, after = np.log(power[highest - 1 : highest + 2])  # a parabola through these refines the frequency
    frequency = frequencies[highest] + _FREQUENCY_STEP * (after - before) / (2 * (2 * top - before - after))
    return Pulse(60 * frequency, _confidence(frequencies, power, peaks, frequency, duration))


def _band_pass(signals: Array, fps: float, band: Band) -> Array:
    """Filter along the last axis. The gain is flat within the band, so a slow pulse does not lose to its harmonic."""
    low, high = band
    frequencies = np.arange(signals.shape[-1]) * fps / (2 * signals.shape[-1])
    gain = np.interp(frequencies, [low - _TRANSITION_WIDTH, low, high, high + _TRANSITION_WIDTH], [0, 1, 1, 0])
    return np.asarray(idct(gain * dct(signals)))


def _pos(changes: Array, fps: float) -> Array:
    """Return the pulse signal, from the relative changes in red, green and blue, which have the shape `(3, n)`."""
    projected = _POS_PROJECTION @ changes
    window = round(_POS_WINDOW * fps)
    first_stds, second_stds = sliding_window_view(projected, window, axis=1).std(axis=2)
    alphas = first_stds / (second_stds + _EPSILON)
    # POS adds up the overlapping windows. That gives each sample the mean alpha of the windows that hold it.
    alpha_sums = np.convolve(alphas, np.ones(window))
    window_counts = np.convolve(np.ones_like(alphas), np.ones(window))
    return np.asarray(projected[0] + projected[1] * alpha_sums / window_counts)


def _gabor_spectrogram(signal: Array, fps: float, frequencies: Array) -> Array:
    """Return the power by time and frequency. Every wavelet has the same Gaussian."""
    times = np.arange(len(signal)) / fps
    centres = np.arange(_TIME_STEP / 2, times[-1], _TIME_STEP)
    gaussians = np.exp(-0.5 * ((times - centres[:, None]) / _WAVELET_STD) ** 2)
    spectra = zoom_fft(gaussians * signal, frequencies[[0, -1]], len(frequencies), fs=fps, endpoint=True)
    return np.asarray(abs(spectra) ** 2)


def _confidence(frequencies: Array, power: Array, peaks: NDArray[np.intp], pulse: float, duration: float) -> float:
    """Return the lower of two confidences: that noise would not give a peak at `pulse` Hz, and that it has no rival."""
    harmonic = np.maximum(np.round(frequencies / pulse), 1)
    is_noise = abs(frequencies - harmonic * pulse) > hypot(_PEAK_HALF_WIDTH, 1 / duration) * np.sqrt(harmonic)
    is_pulse = ~is_noise & (harmonic == 1)
    # A band of noise has 2 × its width × its duration degrees of freedom, which gives an F test.
    pulse_freedom = 2 * duration * _FREQUENCY_STEP * is_pulse.sum()
    noise_freedom = 2 * duration * _FREQUENCY_STEP * is_noise.sum()
    if noise_freedom < 1:
        return 0.0
    slope = np.polyfit(np.log(frequencies[is_noise]), np.log(power[is_noise]), 1)[0]
    whitened = power * frequencies ** np.clip(-slope, 0, _MAX_NOISE_EXPONENT)
    p_value = fdtrc(pulse_freedom, noise_freedom, whitened[is_pulse].mean() / whitened[is_noise].mean())
    false_alarm = p_value * duration * np.ptp(frequencies)  # there are this many independent frequencies
    rival_ratio = power[peaks[is_noise[peaks]]].max(initial=0) / power[peaks].max()
    return float(min(_FALSE_ALARM_BOUND / (_FALSE_ALARM_BOUND + false_alarm), 1 - rival_ratio))
