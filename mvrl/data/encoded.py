"""The list of matrices that `read_data` gives."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mvrl.core.cache import fingerprint
from mvrl.core.matrices import Matrix
from mvrl.core.names import match_names
from mvrl.data.encoding import ViewEncoder


class EncodedViews(list):
    """Matrices that remember their `encoders`, so that a model fitted on them reads new tables in the same way.

    `tables` holds the frame behind each matrix, or None where the matrix itself has every column.
    """

    def __init__(self, matrices: Iterable[Matrix], encoders: list[ViewEncoder], tables: list[Any]) -> None:
        super().__init__(matrices)
        self.encoders, self.tables = encoders, tables
        self._made = list(self)

    @property
    def intact(self) -> bool:
        """Whether every view is still in its place with its columns."""
        shapes = [np.shape(view)[1:] for view in self]
        return shapes == [view.shape[1:] for view in self._made] and not any(
            view is made for v, view in enumerate(self) for made in self._made[:v] + self._made[v + 1 :]
        )

    def for_encoder(self, view: int, fitted: ViewEncoder) -> Any:
        """A view as another encoder would have made it, or the table from which to make it."""
        own, table = self.encoders[view], self.tables[view]
        if self[view] is not self._made[view] or not (own.knows_columns and fitted.knows_columns):
            return self[view]
        if table is not None:
            return self[view] if fingerprint(own) == fingerprint(fitted) else table
        if fitted.texts:
            import pandas as pd

            return pd.DataFrame(self[view], columns=own.numbers)
        found, place = match_names(fitted.numbers, own.numbers), {name: at for at, name in enumerate(own.numbers)}
        if len(found) < len(fitted.numbers) or own.numbers == fitted.numbers:
            return self[view]
        return self[view][:, [place[name] for name in found.values()]]
