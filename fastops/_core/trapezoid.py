"""The part of a matrix on one side of a diagonal, in closed form and integers of any size."""

from typing import NamedTuple


class Trapezoid(NamedTuple):
    """Consecutive rows that are not empty.

    After `steady_rows` more rows, each one's length changes by `slope`, up to `total_change` in
    all. Rows grow at their end, and shrink at their start.
    """

    rows: int
    first_row: int
    first_col: int
    first_length: int
    steady_rows: int
    total_change: int
    slope: int

    @property
    def size(self) -> int:
        change = self.total_change
        level_rows = self.rows - self.steady_rows - change
        return self.rows * self.first_length + self.slope * (
            change * (change - 1) // 2 + change * level_rows
        )

    @property
    def largest_index(self) -> int:
        widest = self.first_length + max(self.slope * self.total_change, 0)
        return max(self.first_row + self.rows, self.first_col + widest) - 1


EMPTY = Trapezoid(0, 0, 0, 0, 0, 0, 0)


def lower_trapezoid(rows: int, cols: int, offset: int) -> Trapezoid:
    first_row = max(0, -offset)
    if first_row >= rows or cols == 0:
        return EMPTY
    rows -= first_row
    length = min(cols, first_row + offset + 1)
    return Trapezoid(rows, first_row, 0, length, 0, min(cols - length, rows - 1), 1)


def upper_trapezoid(rows: int, cols: int, offset: int) -> Trapezoid:
    rows = min(rows, cols - offset)
    if rows <= 0 or cols == 0:
        return EMPTY
    first_col = max(0, offset)
    steady_rows = min(max(0, -offset), rows - 1)
    return Trapezoid(rows, 0, first_col, cols - first_col, steady_rows, rows - 1 - steady_rows, -1)
