"""From a list of answers to suggested grades."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import pandas as pd

from mvrl.grading.calibration import Calibration
from mvrl.grading.question import Grader, Question
from mvrl.grading.screening import NON_ANSWERS, Oddity
from mvrl.grading.text import parse, tidy

_COVERED = 0.5
_MAX_REVIEWS = 25
# A lenient teacher's curve gives half marks for any attempt. It must not extend to these.
_CEILINGS: dict[Oddity | None, float] = {
    **dict.fromkeys(NON_ANSWERS, 0.0),
    **dict.fromkeys((Oddity.FRAGMENT, Oddity.UNKNOWN_WORDS, Oddity.OFF_TOPIC), 0.25),
    Oddity.NEGATES: 0.5,
}


class Exam:
    """Answers read once by `grader`, for which grades can then be suggested as often as given grades change.

    The three sequences have one entry an answer. Equal answers to a question are treated as one.
    """

    def __init__(
        self, questions: Sequence[str], references: Sequence[str], answers: Sequence[str], grader: Grader
    ) -> None:
        rows_of: dict[tuple[str, str], dict[str, list[int]]] = {}
        for row, (question, reference, answer) in enumerate(zip(questions, references, answers, strict=True)):
            if not tidy(reference):
                raise ValueError(f"The question {question!r} has no reference answer.")
            rows_of.setdefault((tidy(question), tidy(reference)), {}).setdefault(tidy(answer), []).append(row)
        self._rows = [list(distinct.values()) for distinct in rows_of.values()]
        self._questions = [
            Question(parse(question), parse(reference), [parse(answer) for answer in distinct])
            for (question, reference), distinct in rows_of.items()
        ]
        self._scores = list(grader.score(self._questions))
        self._oddities = [
            [plain or graders for plain, graders in zip(question.oddities, scores.oddities)]
            for question, scores in zip(self._questions, self._scores)
        ]

    def suggest(self, grades: np.ndarray | None = None, max_grade: float = 5, review: float = 0.1) -> pd.DataFrame:
        """A row an answer: `similarity`, `suggested_grade`, `review`, `missing`, and `oddity` ("" for most).

        `grades` is NaN where an answer has none. `review` is the share of each question's ungraded answers to mark,
        besides the odd ones.
        """
        count = sum(len(rows) for groups in self._rows for rows in groups)
        grades = np.full(count, np.nan) if grades is None else np.asarray(grades, dtype=float)
        check_scale(max_grade, review)
        if grades.shape != (count,) or ((grades < 0) | (grades > max_grade)).any():
            raise ValueError(f"grades needs {count} entries, each NaN or from 0 to {max_grade}.")
        shares = [np.array([_mean_given(grades[rows]) for rows in groups]) / max_grade for groups in self._rows]
        ceilings = [np.array([_CEILINGS.get(oddity, 1.0) for oddity in each]) for each in self._oddities]
        # A zero for a blank says nothing about how attempts are marked.
        lessons = [np.where(ceiling > 0, share, np.nan) for share, ceiling in zip(shares, ceilings)]
        calibration = Calibration(self._scores, lessons)

        records = {}
        for index, (question, scores) in enumerate(zip(self._questions, self._scores)):
            ungraded = np.isnan(shares[index])
            expected = np.where(ungraded, np.minimum(calibration.predict(index), ceilings[index]), shares[index])
            marked = self._to_review(index, calibration, ungraded, review)
            for answer, (rows, oddity) in enumerate(zip(self._rows[index], self._oddities[index])):
                missing = ", ".join(question.missing(scores.coverage[answer] >= _COVERED))
                for row in rows:
                    grade = expected[answer] * max_grade if np.isnan(grades[row]) else grades[row]
                    to_review = answer in marked and (row == rows[0] or oddity is not None)
                    records[row] = scores.similarity[answer], grade, to_review, missing, oddity.value if oddity else ""
        columns = ["similarity", "suggested_grade", "review", "missing", "oddity"]
        return pd.DataFrame([records[row] for row in range(count)], columns=columns)

    def _to_review(self, index: int, calibration: Calibration, ungraded: np.ndarray, share: float) -> set[int]:
        oddities = self._oddities[index]
        odd = {
            answer for answer, oddity in enumerate(oddities) if ungraded[answer] and oddity not in (None, Oddity.EMPTY)
        }
        candidates = np.flatnonzero(ungraded & [oddity is None for oddity in oddities])
        count = min(ceil(round(share * len(candidates), 6)), _MAX_REVIEWS)
        return odd.union(calibration.most_informative(index, candidates, count))


def check_scale(max_grade: object, review: object) -> None:
    if not isinstance(max_grade, int | float) or not 0 < max_grade < np.inf:
        raise ValueError(f"max_grade must be a number above 0, not {max_grade!r}.")
    if not isinstance(review, int | float) or not 0 <= review <= 1:
        raise ValueError(f"review is the share of answers to mark, from 0 to 1, not {review!r}.")


def _mean_given(grades: np.ndarray) -> float:
    given = grades[~np.isnan(grades)]
    return given.mean() if len(given) else np.nan
