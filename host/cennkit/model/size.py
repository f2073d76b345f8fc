"""Sizes, always rows × columns."""

import re
from typing import NamedTuple, Self

from cennkit.model.errors import InputError


class Size(NamedTuple):
    rows: int
    cols: int

    @classmethod
    def parse(cls, value: "str | tuple[int, int]") -> Self:
        """Read `"4x3"` or `(4, 3)`."""
        text = "x".join(map(str, value)) if isinstance(value, tuple | list) else str(value)
        match = re.fullmatch(r"\s*([1-9][0-9]{0,8})\s*[xX×]\s*([1-9][0-9]{0,8})\s*", text)
        if not match:
            raise InputError(f"{value!r} is not a size; give rows x columns, such as 4x3")
        return cls(int(match[1]), int(match[2]))

    @property
    def area(self) -> int:
        return self.rows * self.cols

    def __str__(self) -> str:
        return f"{self.rows}x{self.cols}"
