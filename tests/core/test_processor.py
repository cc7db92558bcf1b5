"""The helpers for SIMD instructions and the cache."""

import numpy as np
import pytest

from asobi.core.kernel import kernel
from asobi.core.processor import add_in_any_order, pad_to_vectors, prefetch, stack_floats


@kernel
def sum_of_squares(values):
    prefetch(values)
    first_copy = stack_floats(48)
    second_copy = stack_floats(48)
    for index in range(len(values)):
        first_copy[index] = values[index]
        second_copy[index] = -values[index]
    total = np.float32(0)
    for index in range(len(values)):
        total = add_in_any_order(total, -first_copy[index] * second_copy[index])
    return total


@pytest.mark.parametrize("count", [0, 5, 48])
def test_scratch_arrays_are_separate_and_sum_in_any_order(count):
    assert sum_of_squares(np.arange(1, count + 1, dtype=np.float32)) == count * (count + 1) * (2 * count + 1) / 6


def test_a_length_is_rounded_up_to_whole_vectors():
    assert [pad_to_vectors(count) for count in (0, 1, 8, 9, 44)] == [0, 8, 8, 16, 48]
