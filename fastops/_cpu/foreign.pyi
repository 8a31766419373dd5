from collections.abc import Sequence
from typing import Any

import numpy as np

def view(
    owner: Any,
    address: int,
    shape: Sequence[int],
    steps: Sequence[int],
    dtype: np.dtype[Any],
    is_new: bool = False,
) -> np.ndarray: ...
