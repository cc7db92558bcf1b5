"""Carries a device's time stamps over to the host's clock, from nothing but when its reports arrive."""

from math import remainder

_MAX_DRIFT = 500e-6  # s/s between two clocks: several times a poor crystal's, and the most that NTP slews
_JUMP = 0.05  # s; a stamp further ahead than this needs a second one to bear it out


class Stamps:
    """No report comes early, so one that seems to moves the estimate at once. A late one moves it only as drift would.

    A report is known to have arrived between two reads, so the estimate is good to the time between those, at worst.
    """

    def __init__(self, wrap: float) -> None:
        self._wrap = wrap
        self._offset: float | None = None
        self._updated = 0.0
        self._doubted = False

    def due(self, stamp: float, after: float, by: float) -> float | None:
        """When the report with `stamp`, which came between `after` and `by`, would have come without being held up.

        None if the stamp cannot be believed.
        """
        if self._offset is None:
            self._offset = by - stamp
            self._updated = by
        age = remainder(by - stamp - self._offset, self._wrap)
        self._doubted = age < -_JUMP and not self._doubted
        if self._doubted:
            return None
        overdue = max(age - (by - after), 0.0)
        shift = age if age < 0 else min(overdue, _MAX_DRIFT * (by - self._updated))
        self._offset = self._offset + shift
        self._updated = by
        return by - (age - shift)
