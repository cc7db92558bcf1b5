"""Camera geometry, frames and calibration boards."""
