"""Names for the kinds of array that offby passes round."""

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]  # positions, codes or counts
Integers = NDArray[np.integer]  # the same, of any width
Hashes = NDArray[np.uint64]
Mask = NDArray[np.bool_]
Objects = NDArray[np.object_]  # Python's strings, with None for no text
# Integers, floats or booleans of any width, as the user gave them, or dates.
Numbers = NDArray[Any]

if TYPE_CHECKING:
    import pyarrow as pa

    ArrowArray: TypeAlias = pa.Array[Any]
else:
    ArrowArray = object  # so that to import offby does not load PyArrow
