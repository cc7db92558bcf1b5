"""The corners of calibration boards: a plain chessboard, and a ChArUco board, which need not be seen whole."""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from asobi.core.errors import unknown
from asobi.core.files import reserved, write_whole

Points = NDArray[np.float64]

CHESS_CORNERS = 9, 6  # inner ones, as on OpenCV's own pattern
SQUARES = 7, 5  # of the ChArUco board: few and large, to be read when it lies on a table 3 m away
MARKER = 0.75  # of a square
PRINTED = 800  # pixels to a square
FEWEST = 12  # of its 24 corners, which cannot all be in one line


class Corners(NamedTuple):
    places: Points  # (n, 2), in squares from the board's middle, to the right and down
    pixels: Points  # (n, 2)

    def pixels_of(self, places: ArrayLike) -> Points:
        """Of other places on the board, as if the lens had no distortion."""
        mapping = cv2.findHomography(self.places, self.pixels)[0]
        return np.asarray(cv2.perspectiveTransform(np.array([places], float), mapping)[0], float)


def find_chessboard(grey: Any) -> Corners | None:
    found, pixels = cv2.findChessboardCorners(grey, CHESS_CORNERS, flags=cv2.CALIB_CB_ADAPTIVE_THRESH)
    if not found:
        return None
    pixels = cv2.cornerSubPix(grey, pixels, (4, 4), (-1, -1), (cv2.TERM_CRITERIA_COUNT, 20, 0))
    places = np.indices(CHESS_CORNERS).T.reshape(-1, 2)
    return Corners(places - places.mean(axis=0), pixels.reshape(-1, 2).astype(float))


@cache
def _detector() -> Any:
    board = cv2.aruco.CharucoBoard(SQUARES, 1.0, MARKER, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50))
    return cv2.aruco.CharucoDetector(board)


def charuco_picture(square: int) -> Any:
    """Grey, with squares of so many pixels and no margin."""
    return _detector().getBoard().generateImage((SQUARES[0] * square, SQUARES[1] * square))


def write_charuco(path: Path) -> None:
    if path.suffix.lower() != ".png":
        raise unknown("picture format", path.suffix, [".png"])
    with reserved(path):
        write_whole(path, cv2.imencode(".png", charuco_picture(PRINTED))[1].tobytes())


def find_charuco(grey: Any) -> Corners | None:
    pixels, numbers, _, _ = _detector().detectBoard(grey)
    if numbers is None or len(numbers) < FEWEST:
        return None
    places = _detector().getBoard().getChessboardCorners()[numbers.ravel(), :2] - np.divide(SQUARES, 2)
    return Corners(places, pixels.reshape(-1, 2).astype(float))
