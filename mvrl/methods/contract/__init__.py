"""The one contract that every method keeps, as checks that run on ours and on yours."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from mvrl.methods.base import MultiViewMethod
from mvrl.methods.contract.promises import DeepPromises, Promises
from mvrl.methods.contract.subject import Subject
from mvrl.methods.deep import DeepMethod
from mvrl.methods.representation import IncompleteRowsWarning


@dataclass(frozen=True)
class Check:
    """One promise of one method. Calling it raises if the promise is broken, and it prints as its name."""

    promise: Callable[..., None]
    subject: Subject

    def __call__(self) -> None:
        with warnings.catch_warnings(action="ignore", category=IncompleteRowsWarning):
            self.promise(self.subject)

    def __repr__(self) -> str:
        return f"{type(self.subject.method).__name__}-{self.promise.__name__}"


def method_checks(method: MultiViewMethod | type[MultiViewMethod]) -> list[Check]:
    """The contract's checks of a method, one by one, for `pytest.mark.parametrize`.

    Parameters
    ----------
    method : estimator or its class
        Its copies are fitted on 150 rows of three easy classes. Small hyperparameters make that quick.

    Returns
    -------
    A list of callables that take no argument.

    Examples
    --------
    >>> import mvrl
    >>> mvrl.method_checks(mvrl.CCA)[0]
    CCA-keeps_its_hyperparameters_as_given
    """
    method = method() if isinstance(method, type) else method
    kinds = [Promises, DeepPromises] if isinstance(method, DeepMethod) else [Promises]
    subject = kinds[-1](method)
    return [Check(each, subject) for kind in kinds for each in vars(kind).values() if inspect.isfunction(each)]


def check_method(method: MultiViewMethod | type[MultiViewMethod]) -> None:
    """Run all of `method_checks`.

    Parameters
    ----------
    method : estimator or its class
        As in `method_checks`.

    Raises
    ------
    AssertionError
        It lists every broken promise, and its cause is the first one's error.

    Examples
    --------
    >>> import mvrl
    >>> mvrl.check_method(mvrl.CCA(n_components=3))
    """
    broken: list[tuple[Check, Exception]] = []
    for check in method_checks(method):
        try:
            check()
        except Exception as error:
            broken.append((check, error))
    if broken:
        lines = [f"- {check}: {type(error).__name__}: {' '.join(str(error).split())}" for check, error in broken]
        raise AssertionError("\n".join(["The method breaks the contract:", *lines])) from broken[0][1]
