"""What MDNN and MvDGAT share: the settings of Equation 3, and early stopping on validation labels."""

from typing import TYPE_CHECKING

from mvrl.core.checks import check_number
from mvrl.data.labels import Labels
from mvrl.methods.deep import DeepMethod
from mvrl.methods.stopping import validation_score

if TYPE_CHECKING:
    from mvrl.nn.base import MultiViewModule
    from mvrl.nn.batch import Batch


class DiscriminantMethod(DeepMethod):
    """Stops when a cheap linear classifier on view 1's embedding no longer improves on the validation rows."""

    hidden: int
    lambda_lda: float
    lambda_correlation: float
    lda_ridge: float

    def check_settings(self) -> None:
        super().check_settings()
        check_number("lambda_lda", self.lambda_lda)
        check_number("lambda_correlation", self.lambda_correlation)
        check_number("lda_ridge", self.lda_ridge, positive=True)

    def _module_settings(self) -> tuple[str, ...]:
        return ("n_components", "hidden", "dropout", "ridge", "lambda_lda", "lambda_correlation", "lda_ridge")

    def _score(self, module: "MultiViewModule", batch: "Batch", labels: Labels, view: int = 0) -> tuple[float, ...]:
        return validation_score(module.encode(batch, view).cpu().numpy(), labels)
