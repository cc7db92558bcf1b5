"""Camera geometry and calibration boards."""
