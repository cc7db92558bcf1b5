"""Finding the corners of calibration boards: a plain chessboard, and a ChArUco board, which may be partly hidden."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import unknown_name_error
from asobi.core.files import reserved, write_atomically

Points = NDArray[np.float64]

CHESSBOARD_CORNERS = (9, 6)  # inner corners, as on OpenCV's own pattern
CHARUCO_SQUARES = (7, 5)  # few and large, so that the board can be read on a table 3 m away
_MARKER_SIZE = 0.75  # squares
_PRINTED_SQUARE_SIZE = 800  # px
_MIN_CHARUCO_CORNERS = 12  # of the board's 24; this many cannot all lie in one line


class BoardCorners(NamedTuple):
    """The corners of a board that were found in one image."""

    board_points: Points  # (n, 2), in squares from the board's middle, to the right and down
    pixels: Points  # (n, 2)

    def board_to_pixels(self, points: ArrayLike) -> Points:
        """Map other points of the board to pixels, by a homography that ignores the lens's distortion."""
        homography = cv2.findHomography(self.board_points, self.pixels)[0]
        return np.asarray(cv2.perspectiveTransform(np.array([points], float), homography)[0], float)


def find_chessboard(grey: MatLike) -> BoardCorners | None:
    """Return the chessboard's corners in a grey image, or None unless all of them are visible."""
    found, pixels = cv2.findChessboardCorners(grey, CHESSBOARD_CORNERS, flags=cv2.CALIB_CB_ADAPTIVE_THRESH)
    if not found:
        return None
    pixels = cv2.cornerSubPix(grey, pixels, (4, 4), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 20, 0))
    grid = np.indices(CHESSBOARD_CORNERS).T.reshape(-1, 2)
    return BoardCorners(grid - grid.mean(axis=0), pixels.reshape(-1, 2).astype(float))


@cache
def _charuco_detector() -> cv2.aruco.CharucoDetector:
    dictionary = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    return cv2.aruco.CharucoDetector(cv2.aruco.CharucoBoard(CHARUCO_SQUARES, 1.0, _MARKER_SIZE, dictionary))


def find_charuco(grey: MatLike) -> BoardCorners | None:
    """Return the ChArUco board's visible corners in a grey image, or None if too few are visible."""
    pixels, corner_ids, _, _ = _charuco_detector().detectBoard(grey)
    if corner_ids is None or len(corner_ids) < _MIN_CHARUCO_CORNERS:
        return None
    all_corners = np.asarray(_charuco_detector().getBoard().getChessboardCorners())
    centred = all_corners[np.ravel(corner_ids), :2] - np.divide(CHARUCO_SQUARES, 2)
    return BoardCorners(centred, pixels.reshape(-1, 2).astype(float))


def charuco_image(square_size: int) -> MatLike:
    """Draw the ChArUco board in grey, with squares of `square_size` pixels and no margin."""
    columns, rows = CHARUCO_SQUARES
    return _charuco_detector().getBoard().generateImage((columns * square_size, rows * square_size))


def write_charuco(path: Path) -> None:
    """Write the ChArUco board to a new PNG file, for printing."""
    if path.suffix.lower() != ".png":
        raise unknown_name_error("picture format", path.suffix, [".png"])
    with reserved(path):
        write_atomically(path, cv2.imencode(".png", charuco_image(_PRINTED_SQUARE_SIZE))[1].tobytes())
