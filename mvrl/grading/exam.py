"""From a list of answers to suggested grades."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil

import numpy as np
import pandas as pd

from mvrl.grading.calibration import GradeRegression
from mvrl.grading.contradictions import contradiction
from mvrl.grading.matching.key import Key, is_short
from mvrl.grading.matching.words import UNMATCHED, Mark
from mvrl.grading.question import NON_ANSWERS, Grader, Oddity, Question, Scores, screen
from mvrl.grading.text import parse, tidy

_COLUMNS = ["similarity", "suggested_grade", "review", "missing", "oddity", "doubt", "same_answer", "matched"]
_INFORMATIVE = "your grade would teach the most"
_DISPUTED = "equal answers have different grades"
_DECIMALS = 9  # drops the error of binary fractions, as in 3 * 0.1
_COVERED = 0.5
_MAX_REVIEWS = 25
# A lenient teacher's curve gives half marks for any attempt. It must not extend to these.
_CEILINGS: dict[Oddity | None, float] = {
    **dict.fromkeys(NON_ANSWERS, 0.0),
    **dict.fromkeys((Oddity.FRAGMENT, Oddity.UNKNOWN_WORDS, Oddity.OFF_TOPIC), 0.25),
    Oddity.NEGATES: 0.5,
}


@dataclass
class Pool:
    """Answers that share one grade and one review, under the first one's text, and what is known before any grade."""

    text: str
    rows: list[int]
    share: float = np.nan  # of the points, by the key. A pool without one is for the grader.
    similarity: float = np.nan  # by the grader, if it reads this question
    missing: str = ""
    oddity: str = ""
    doubt: str = ""


class Exam:
    """Answers read once, for which grades can then be suggested as often as given grades change.

    Choices, yes or no, numbers and keys of a word or two are matched. Only the other questions go to `grader`.
    Equal answers to a question are treated as one.

    Parameters
    ----------
    questions, references, answers : sequence of str
        One entry an answer. A reference may list accepted answers between bars.
    grader : Grader
        Compares answers with references that are sentences.
    markings : sequence of str, optional
        For each answer, "choice", "words" or "meaning", or "" to go by the form of the reference.
    tolerances : sequence of str, optional
        For each answer, how far it may be from a reference that is a number, as "0.1" or "2%", or "".

    Examples
    --------
    >>> from mvrl.grading.coverage import CoverageGrader
    >>> exam = Exam(["How much?"] * 3, ["0.75"] * 3, ["3/4", "75%", "0.57"], CoverageGrader())
    >>> exam.suggest(max_grade=2).suggested_grade.tolist()
    [2.0, 2.0, 0.0]
    """

    def __init__(
        self,
        questions: Sequence[str],
        references: Sequence[str],
        answers: Sequence[str],
        grader: Grader,
        markings: Sequence[str] | None = None,
        tolerances: Sequence[str] | None = None,
    ) -> None:
        rules = ([""] * len(answers) if each is None else each for each in (markings, tolerances))
        rows_of: dict[tuple[str, ...], dict[str, list[int]]] = {}
        for row, (answer, *asked) in enumerate(zip(answers, questions, references, *rules, strict=True)):
            rows_of.setdefault(tuple(map(tidy, asked)), {}).setdefault(tidy(answer), []).append(row)

        pools: list[Pool] = []
        self._open: list[np.ndarray] = []  # for each question that the grader reads, the positions of its pools
        versions = []  # and its answers beside each accepted reference
        for (prompt, reference, marking, tolerance), rows_of_answer in rows_of.items():
            counts = Counter({text: len(rows) for text, rows in rows_of_answer.items()})
            key = Key(prompt, reference, marking, tolerance, counts)
            own_pools = _pool_answers(key, rows_of_answer)
            if any(np.isnan(pool.share) for pool in own_pools):
                texts = [parse(pool.text) for pool in own_pools]
                versions.append([Question(parse(prompt), parse(accepted), texts) for accepted in key.accepted])
                self._open.append(len(pools) + np.arange(len(own_pools)))
            pools += own_pools

        scores = grader.score([version for own in versions for version in own])  # lazy: matching needs no model
        self._scores = [
            _compare([pools[position] for position in positions], own, list(islice(scores, len(own))))
            for positions, own in zip(self._open, versions)
        ]
        self._pool_of_row = np.zeros(len(answers), dtype=int)
        for position, pool in enumerate(pools):
            self._pool_of_row[pool.rows] = position
        self._pools = pd.DataFrame(map(vars, pools))

    def suggest(
        self,
        grades: np.ndarray | None = None,
        max_grade: float | np.ndarray = 5,
        review: float = 0.1,
        step: float | None = None,
    ) -> pd.DataFrame:
        """Suggest a grade for every answer.

        Parameters
        ----------
        grades : array, optional
            The grades already given, NaN where an answer has none. A grade also holds for equal answers but blanks.
        max_grade : float or array
            The points of every question, or of each answer's question.
        review : float
            The share of each open question's ungraded answers to mark, besides the odd and doubtful ones.
        step : float, optional
            Round suggestions to a multiple of this. Given grades stay as they are.

        Returns
        -------
        DataFrame
            A row an answer: `similarity`, `suggested_grade`, `review` (once for equal answers), `missing`, `oddity`,
            `doubt` (on every row that waits for a review), `same_answer` (a count) and `matched`.
        """
        pools = self._pool_of_row
        check_scale(max_grade, review, step)
        points = np.broadcast_to(np.asarray(max_grade, dtype=float), pools.shape)
        grades = np.full(len(pools), np.nan) if grades is None else np.asarray(grades, dtype=float)
        if grades.shape != pools.shape or ((grades < 0) | (grades > points)).any():
            raise ValueError(f"grades needs {len(pools)} entries, each NaN or from 0 to its max_grade.")

        result = self._pools.iloc[pools].reset_index(drop=True)
        # Marks for one student's blank are an excuse, and say nothing of the other blanks.
        given = (pd.Series(grades) / points).mask(result["oddity"] == Oddity.EMPTY.value).groupby(pools)
        shares, doubts = self._expect(given.mean().to_numpy(), review)
        opinions = given.nunique().to_numpy()
        doubts = np.select([opinions == 0, opinions == 1], [doubts, ""], _DISPUTED)

        expected = shares[pools] * points
        suggested = np.where(opinions[pools] == 1, expected, round_to_step(expected, points, step))
        result["suggested_grade"] = np.where(np.isnan(grades), suggested, grades)
        result["doubt"] = np.where(np.isnan(grades) & (points > 0), doubts[pools], "")
        waiting = pd.Series(pools).where(result["doubt"] != "")
        result["review"] = waiting.notna() & ~waiting.duplicated()
        result["similarity"] = result["similarity"].fillna(result["share"])
        result["matched"] = result["share"].notna()
        result["same_answer"] = np.bincount(pools)[pools]
        return result[_COLUMNS]

    def _expect(self, given: np.ndarray, review: float) -> tuple[np.ndarray, np.ndarray]:
        """Each pool's share of its points, and the reason to review it if it has no `given` share."""
        shares, doubts, oddities = (self._pools[name].to_numpy(copy=True) for name in ("share", "doubt", "oddity"))
        is_candidate = np.isnan(given) & np.isnan(shares) & (doubts == "") & (oddities == "")
        ceilings = [np.array([_CEILINGS.get(oddity, 1.0) for oddity in each.oddities]) for each in self._scores]
        # A zero for a blank says nothing about how attempts are marked.
        lessons = [np.where(ceiling > 0, given[own], np.nan) for own, ceiling in zip(self._open, ceilings)]
        regression = GradeRegression(self._scores, lessons)
        for question, (own, scores) in enumerate(zip(self._open, self._scores)):
            is_odd = [oddity is not None for oddity in scores.oddities]
            predicted = np.where(is_odd, regression.predict(question), regression.predict(question, scores.floor))
            # Where the class explains, the teacher's grades tell more about an unmatched word than the key does.
            is_taught = (doubts[own] == UNMATCHED.doubt) & ~np.isnan(given[own]).all()
            is_predicted = np.isnan(shares[own]) | is_taught
            shares[own[is_predicted]] = np.minimum(predicted, ceilings[question])[is_predicted]
            candidates = np.flatnonzero(is_candidate[own])
            count = min(ceil(round(review * len(candidates), 6)), _MAX_REVIEWS)
            doubts[own[regression.most_informative(question, candidates, count)]] = _INFORMATIVE
        return np.where(np.isnan(given), shares, given), doubts


def _pool_answers(key: Key, rows_of_answer: dict[str, list[int]]) -> list[Pool]:
    """Judge each tidied answer by `key`. Matched answers are equal whatever their capitals or full stop.

    >>> pools = _pool_answers(Key("Capital?", "Canberra"), {"Sydney": [0, 2], "sydney.": [1], "Canberra": [3]})
    >>> [(pool.rows, pool.share) for pool in pools]
    [([0, 2, 1], 0.0), ([3], 1.0)]
    """
    if not key.is_matched:
        return [Pool(text, rows) for text, rows in rows_of_answer.items()]
    pools: dict[tuple[str, Mark], Pool] = {}
    for text, rows in rows_of_answer.items():
        mark = key.judge(text)
        spelling = text.casefold().removesuffix(".") or text
        if (spelling, mark) not in pools:
            pools[spelling, mark] = _new_pool(key, text, mark)
        pools[spelling, mark].rows.extend(rows)
    return list(pools.values())


def _new_pool(key: Key, text: str, mark: Mark) -> Pool:
    reference = key.accepted[0]
    if not text or (mark.doubt and not mark.share):
        oddity = screen(parse(key.prompt), parse(reference), parse(text))
        if oddity in (Oddity.EMPTY, Oddity.GIVES_UP):
            return Pool(text, [], share=0.0, missing=reference, oddity=oddity.value)
    if key.invites_sentences and mark.doubt and not is_short(text):
        return Pool(text, [], doubt="" if mark.share else mark.doubt)
    return Pool(text, [], share=mark.share, missing="" if mark.share else reference, doubt=mark.doubt)


def _compare(pools: list[Pool], versions: list[Question], scores: list[Scores]) -> Scores:
    """Score each pool by the accepted reference that it is nearest to, and fill in those that matching left open."""
    oddities = []
    for at, (pool, nearest) in enumerate(zip(pools, np.argmax([each.similarity for each in scores], axis=0))):
        question, own = versions[nearest], scores[nearest]
        oddity = question.oddities[at] or own.oddities[at]
        oddities.append(oddity)
        pool.similarity = own.similarity[at]
        if np.isnan(pool.share):
            pool.missing = ", ".join(question.missing(own.coverage[at] >= _COVERED))
            if oddity:
                pool.oddity = oddity.value
                pool.doubt = "" if oddity is Oddity.EMPTY else oddity.value
            elif not pool.doubt:
                pool.doubt = contradiction(question.prompt, question.reference, question.answers[at])
    return replace(
        scores[0],
        similarity=np.max([each.similarity for each in scores], axis=0),
        unaided_share=np.max([each.unaided_share for each in scores], axis=0),
        coverage=np.hstack([each.coverage for each in scores]),
        oddities=oddities,
    )


def check_scale(max_grade: object, review: object, step: object = None) -> None:
    """Raise a ValueError for points, a share to review or a rounding step that make no sense.

    Some questions may have 0 points, but not all.
    """
    points = np.asarray(max_grade)
    if points.dtype.kind not in "iuf" or not ((points >= 0) & (points < np.inf)).all() or not points.any():
        wrong = "Some points are not." if points.ndim else f"It is {max_grade!r}."
        raise ValueError(f"max_grade must be a number above 0. {wrong}")
    if not isinstance(review, int | float) or not 0 <= review <= 1:
        raise ValueError(f"review is the share of answers to mark, from 0 to 1, not {review!r}.")
    if step is not None and (not isinstance(step, int | float) or not 0 < step < np.inf):
        raise ValueError(f"step must be a number above 0, such as 0.5, not {step!r}.")


def round_to_step(grades: np.ndarray, points: np.ndarray, step: float | None) -> np.ndarray:
    """The nearest multiple of `step`, with halves up, or the question's full `points` where those are nearer.

    >>> round_to_step(np.array([0.2, 0.25, 1.2]), np.array([2, 2, 1.25]), step=0.5).tolist()
    [0.0, 0.5, 1.25]
    """
    if step is None:
        return grades
    steps = np.floor(np.round(grades / step, _DECIMALS) + 0.5)
    multiples = np.round(steps * step, _DECIMALS)
    is_nearly_full = points - grades <= np.abs(multiples - grades)
    return np.where(is_nearly_full, points, np.minimum(multiples, points))
