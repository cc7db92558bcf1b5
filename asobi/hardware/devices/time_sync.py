"""Converts a device's time stamps to the host's clock, using only the times at which its reports arrive."""

from math import remainder

_MAX_DRIFT = 500e-6  # s/s between two clocks: several times a poor crystal's, and the most that NTP slews
_MAX_JUMP = 0.05  # s; a stamp that is further ahead than this is accepted only if the next one confirms it


class ClockOffsetEstimator:
    """Estimates the offset between a device's clock and the host's. The stamps wrap around every `wrap` seconds.

    A report cannot arrive early, so one that seems early corrects the offset at once. A late report moves the offset
    only as fast as the clocks could drift. A report is known only to have arrived between two reads, so the estimate's
    error is at most the time between those reads.
    """

    def __init__(self, wrap: float) -> None:
        self._wrap = wrap
        self._offset: float | None = None
        self._updated_at = 0.0
        self._rejected_last = False

    def undelayed_arrival(self, stamp: float, earliest: float, latest: float) -> float | None:
        """Return the host's time at which a report would have arrived with no delay, or None if its stamp has jumped.

        The report carries the device's time `stamp`, and arrived between the host's times `earliest` and `latest`.
        All times are in seconds.
        """
        if self._offset is None:
            self._offset = latest - stamp
            self._updated_at = latest
        age = remainder(latest - stamp - self._offset, self._wrap)
        self._rejected_last = age < -_MAX_JUMP and not self._rejected_last
        if self._rejected_last:
            return None
        overdue = max(age - (latest - earliest), 0.0)
        correction = age if age < 0 else min(overdue, _MAX_DRIFT * (latest - self._updated_at))
        self._offset = self._offset + correction
        self._updated_at = latest
        return latest - (age - correction)
