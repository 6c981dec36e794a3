"""NumPy's .npy files."""

import numpy as np

from offby.read import arrays
from offby.read.streams import Stream
from offby.read.table import ReadOptions, SourceTable


class NpyTable(SourceTable):
    """A .npy file, which is read whole and never unpickled.

    A structured array's columns are its fields, and a matrix's are numbered from 0. A single column
    is named after the file.
    """

    is_file = True

    def __init__(self, stream: Stream, _: ReadOptions) -> None:
        self.path, self.source = stream.path, stream.name
        with (
            stream.explaining_failures("a NumPy array", ValueError, MemoryError),
            stream.open() as source,
        ):
            array = np.lib.format.read_array(source, allow_pickle=False)
        if array.dtype.names and array.ndim == 1:
            super().__init__(array.dtype.names, (array[name] for name in array.dtype.names))
            return
        columns = arrays.as_numbers(array, stream.name).reshape(len(array), -1).T
        if len(columns) > 1:
            names = [str(number) for number in range(len(columns))]
        else:
            names = [stream.path.name.partition(".npy")[0] if stream.path else "values"]
        super().__init__(names, columns)

    def _place_within(self, row: int, index: bool) -> str:
        """A row's position from 0, as NumPy indexes it."""
        return arrays.at_position(row)
