"""Kernel canonical correlation analysis."""

import numpy as np

from mvrl.core.checks import check_choice, check_count, check_number
from mvrl.core.matrices import Matrix, blocks, squared_lengths
from mvrl.core.memory import require_memory
from mvrl.data.labels import Labels
from mvrl.data.views import Views, row_hashes
from mvrl.linalg.canonical import Moments, Projection, oriented
from mvrl.linalg.kernels import EXACT_SIZE, Kernel, KernelMap, project_kernel
from mvrl.methods.cca.linear import CanonicalMethod
from mvrl.methods.declared import declare

DEFAULT_LANDMARKS = 1_000
KERNELS = ("linear", "rbf", "poly", "polynomial")


@declare
class KCCA(CanonicalMethod, stored_as="KCCA"):
    """CCA in the feature space of a kernel (Akaho 2006), for views that are related in a way that is not linear.

    It maximises cov(f(x), g(y)) subject to var f(x) + r ||f||² = 1, and likewise for g, over the kernel's functions.

    Parameters
    ----------
    ridge : float
        r is this times the view's variance in the kernel's space, divided by its number of features.
    kernel : {"rbf", "linear", "poly"}
        The polynomial kernel is (x·y / mean |x|² + 1) ** `degree`.
    sigma : float
        The RBF width, as a multiple of the root mean square distance between rows.
    degree : int
        Of the polynomial kernel.
    n_landmarks : int, optional
        The rows on which Nyström features are built. By default all, which is exact, and 1,000 above 4,000 rows.

    Attributes
    ----------
    kernels_, landmarks_, projections_ : list
        Each view's kernel, its landmark rows, and the weights on the kernel's values at them.

    Examples
    --------
    >>> x = np.linspace(-1, 1, 100)[:, None]
    >>> KCCA(n_components=1, ridge=0.01).fit([x, x**2]).correlations_.round(1)
    array([1.])
    """

    keeps_rows = True

    ridge: float = 1.0
    kernel: str = "rbf"
    sigma: float = 1.0
    degree: int = 2
    n_landmarks: int | None = None

    def check_settings(self) -> None:
        super().check_settings()
        check_number("ridge", self.ridge)
        check_choice("kernel", self.kernel, KERNELS)
        check_number("sigma", self.sigma, positive=True)
        check_count("degree", self.degree)
        check_count("n_landmarks", self.n_landmarks, minimum=2, optional=True)

    def unused_settings(self) -> set[str]:
        return {"linear": {"sigma", "degree"}, "rbf": {"degree"}}.get(self.kernel, {"sigma"})

    def _learn(self, views: Views, labels: Labels) -> None:
        n_rows = views.n_rows
        size = min(n_rows, self.n_landmarks or (n_rows if n_rows <= EXACT_SIZE else DEFAULT_LANDMARKS))
        require_memory(32 * (size * len(views.matrices)) ** 2, f"KCCA with {size:,} landmarks", "Lower n_landmarks.")
        candidates = np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))
        maps = [KernelMap.fit(self._kernel_for(matrix), matrix[candidates]) for matrix in views.matrices]
        moments = Moments.of(
            [f(matrix[rows]) for f, matrix in zip(maps, views.matrices)] for rows in blocks(n_rows, size)
        )
        projections = self._solve(moments, views, self.ridge)
        self.kernels_ = [feature_map.kernel for feature_map in maps]
        projections = oriented([f.on_kernel_values(projection) for f, projection in zip(maps, projections)])
        orders = [row_hashes(feature_map.landmarks).argsort() for feature_map in maps]  # which hide the rows' places
        self.landmarks_ = [feature_map.landmarks[order] for feature_map, order in zip(maps, orders)]
        self.projections_ = [Projection(p.weights[order], p.offset) for p, order in zip(projections, orders)]

    def _embed(self, views: Views) -> list[np.ndarray]:
        return list(map(project_kernel, self.kernels_, self.landmarks_, self.projections_, views.matrices))

    def _kernel_for(self, matrix: Matrix) -> Kernel:
        mean_square = float(squared_lengths(matrix).mean())
        if self.kernel == "rbf":
            variance = mean_square - float(np.square(matrix.mean(axis=0)).sum())
            return Kernel("rbf", 2 * variance * self.sigma**2 if variance > 0 else 1.0)
        return Kernel() if self.kernel == "linear" else Kernel("poly", mean_square or 1.0, self.degree)
