"""The figures of docs/grading.md: python benchmarks/grading.py PART [--data-dir DIR]

agreement  correlation with the human grades of Mohler and SciEntsBank, without and with a few given grades
curve      the floor of the default curve, chosen on other questions than those that it is scored on
held-out   the same correlation with the constants chosen on other questions, or on the other set
gaming     what made-up answers earn among the real ones
doubts     how many rows the signs of a contradiction add to the review, and how many contradictory answers they catch
entailment whether an entailment model would add to the rule for negation
speed      the whole command on Mohler, beside the same model's plain sentence cosine
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import product
from pathlib import Path
from unittest import mock
from zlib import crc32

import numpy as np
import pandas as pd
import regex

from mvrl.core.matrices import unit_rows
from mvrl.grading.cca import CCAGrader
from mvrl.grading.coverage import (
    DEFAULT_FLOOR,
    DEFAULT_MODEL,
    CoverageGrader,
    Hyperparameters,
    WordEncoder,
    WordVectors,
)
from mvrl.grading.exam import Exam
from mvrl.grading.text import parse, tidy

MOHLER = "mohler/mohler.csv"
SCIENCE = "scientsbank/train.csv"
GLOVE = "glove/glove.840B.300d.subset.txt.gz"
ENTAILMENT_MODEL = "cross-encoder/nli-deberta-v3-xsmall"
DRAWS = 10
FOLDS = 5
TRIED = 24
FLOORS = np.arange(13) / 20
WANTED_RMSE = 1.0
HIGH_GRADE = 4.0
CANDIDATES = {
    "unrelated_cosine": (0.1, 0.2, 0.3),
    "given_weight": (0.05, 0.1, 0.3),
    "function_weight": (0.05, 0.15, 0.4),
    "echo_credit": (0.25, 0.5, 1.0),
    "negated_credit": (0.25, 0.5, 1.0),
    "consensus": (0.0, 0.3, 0.6),
}
SENTENCE_COSINE = """
import sys, pandas, sentence_transformers
rows = pandas.read_csv(sys.argv[1], keep_default_na=False)
model = sentence_transformers.SentenceTransformer(sys.argv[2])
model.similarity(model.encode(rows.answer.unique().tolist()), model.encode(rows.reference.unique().tolist()))
"""


class RememberingEncoder(WordEncoder):
    def __init__(self):
        super().__init__()
        self.known = {}

    def encode(self, texts):
        texts = list(texts)
        new = {text.string: text for text in texts if text.string not in self.known}
        self.known.update(zip(new, super().encode(new.values())))
        return (self.known[text.string] for text in texts)


class RandomEncoder(WordEncoder):
    """Stands in for the model under --quick: each word has one random vector."""

    def encode(self, texts):
        for text in texts:
            words = [np.random.default_rng(crc32(word.encode())).normal(size=16) for word in text.words]
            vectors = unit_rows(np.array([*words, sum(words, np.zeros(16))]))
            yield WordVectors(vectors[:-1], vectors[-1], has_known_word=True)


ENCODER = RememberingEncoder()


def load_sets(data_dir):
    options = {"dtype": {"qid": str}, "keep_default_na": False}
    science = pd.read_csv(data_dir / SCIENCE, **options)
    science["score"] = 5.0 * (science.label == "correct")
    return {"Mohler": pd.read_csv(data_dir / MOHLER, **options), "SciEntsBank": science}


def toy_sets(folder):
    """Two small sets and word vectors, written where `load_sets` and the parts look for the real ones."""
    rng = np.random.default_rng(0)
    words = ["the", "stack", "queue", "is", "first", "last", "item", "memory", "address", "stores", "sorted", "node"]
    rows = pd.DataFrame(
        {"qid": qid, "question": f"What about {qid}?", "reference": f"it is {' '.join(np.roll(words, qid)[:7])}"}
        | {"answer": " ".join(rng.choice(words, 6)), "score": score, "label": "correct" if score == 5 else "incorrect"}
        for qid in range(FOLDS)
        for score in rng.integers(3, 6, 13)
    )
    for name in (MOHLER, SCIENCE, GLOVE):
        (folder / name).parent.mkdir()
    rows.drop(columns="label").to_csv(folder / MOHLER)
    rows.to_csv(folder / SCIENCE)
    pd.DataFrame(rng.normal(size=(len(words), 30)), words).to_csv(folder / GLOVE, sep=" ", header=False)
    return load_sets(folder)


def default_grader(floor=DEFAULT_FLOOR, **settings):
    grader = CoverageGrader(floor=floor)
    grader.encoder, grader.hyperparameters = ENCODER, Hyperparameters(**settings)
    return grader


def exam_of(rows, grader):
    return Exam(rows.question, rows.reference, rows.answer, grader)


def report(name, rows, predictions, with_error=False):
    """Print the mean over draws with a 95% bootstrap interval over questions. NaN marks rows left out of a draw."""
    predictions = np.atleast_2d(predictions)
    scored = ~np.isnan(predictions)
    x, y = np.nan_to_num(predictions), rows.score.to_numpy() * scored
    membership = pd.get_dummies(rows.qid).to_numpy(float)
    count = membership.shape[1]
    resamples = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), size=2000)
    sums = np.array([scored, x, y, x * x, y * y, x * y]) @ membership @ np.vstack([np.ones(count), resamples]).T
    _, x, y, xx, yy, xy = sums / sums[0]
    measures = {"r": (xy - x * y) / np.sqrt((xx - x * x) * (yy - y * y)), "RMSE": np.sqrt(xx - 2 * xy + yy)}
    for measure, values in list(measures.items())[: 1 + with_error]:
        values = values.mean(axis=0)
        low, high = np.percentile(values[1:], [2.5, 97.5])
        print(f"{name:64} {measure} {values[0]:.3f} ({low:.2f} to {high:.2f})", flush=True)


def random_grades(rows, count, seed):
    given = rows.sample(frac=1, random_state=seed).groupby("qid").head(count).index
    return rows.score.where(rows.index.isin(given)).to_numpy()


def on_the_others(exam, grades):
    return np.where(np.isnan(grades), exam.suggest(grades, review=0).suggested_grade, np.nan)


def sentence_cosine(rows):
    references, answers = (ENCODER.encode(map(parse, texts.map(tidy))) for texts in (rows.reference, rows.answer))
    return [reference.meaning @ answer.meaning for reference, answer in zip(references, answers)]


def agreement(sets, data_dir):
    for name, rows in sets.items():
        report(f"{name}, sentence cosine", rows, sentence_cosine(rows))
        report(f"{name}, cca, similarity", rows, exam_of(rows, CCAGrader(data_dir / GLOVE)).suggest().similarity)
        exam = exam_of(rows, default_grader())
        unaided = exam.suggest()
        report(f"{name}, default, similarity", rows, unaided.similarity)
        report(f"{name}, default, suggested with no grades", rows, unaided.suggested_grade, with_error=True)
        for count in (5, 10):
            draws = [on_the_others(exam, random_grades(rows, count, seed)) for seed in range(DRAWS)]
            report(f"{name}, default, {count} random grades a question", rows, draws, with_error=True)
        marked = rows.score.where(unaided.review)
        report(f"{name}, default, the {marked.count()} marked rows graded", rows, on_the_others(exam, marked), True)
        draws = [on_the_others(exam, shuffled_within_questions(rows, unaided.review, seed)) for seed in range(DRAWS)]
        report(f"{name}, default, as many random rows graded", rows, draws, with_error=True)


def shuffled_within_questions(rows, marks, seed):
    return rows.score.where(marks.groupby(rows.qid).transform(np.random.default_rng(seed).permutation))


def unaided_grades(rows, floor):
    return exam_of(rows, default_grader(floor)).suggest(review=0).suggested_grade.to_numpy()


def curve(sets, data_dir):
    """Take the lowest floor that is good enough, not the best: every step up also pays for wrong answers."""
    rows = sets["Mohler"]
    grades = np.array([unaided_grades(rows, floor) for floor in FLOORS])
    squared_errors = (grades - rows.score.to_numpy()) ** 2
    folds = pd.factorize(rows.qid)[0] % FOLDS
    is_enough = [squared_errors[:, folds != fold].mean(axis=1) <= WANTED_RMSE**2 for fold in range(FOLDS)]
    chosen = np.argmax(is_enough, axis=1)
    print(f"Floors chosen without each fold: {FLOORS[chosen]}. The default is {DEFAULT_FLOOR}.")
    suggestions = {
        "no floor": grades[0],
        "the floor chosen on other questions": grades[chosen[folds], np.arange(len(rows))],
    }
    for name, suggested in suggestions.items():
        report(f"Mohler, {name}", rows, suggested, with_error=True)
        print(f"  totals are off by {np.mean(suggested - rows.score) / 5:+.1%} of the points")
    strict = sets["SciEntsBank"]
    for floor in (0, DEFAULT_FLOOR):
        means = pd.Series(unaided_grades(strict, floor)).groupby(strict.label == "correct").mean()
        print(
            f"SciEntsBank, floor {floor}: {means[True]:.1f} of 5 for a right answer, {means[False]:.1f} for a wrong one"
        )


def held_out(sets, data_dir):
    grid = list(product(*CANDIDATES.values()))
    drawn = np.random.default_rng(0).choice(len(grid), TRIED, replace=False)
    candidates = [dict(zip(CANDIDATES, grid[index])) for index in drawn]
    scores = {
        name: np.array([exam_of(rows, default_grader(**each)).suggest(review=0).similarity for each in candidates])
        for name, rows in sets.items()
    }
    folds = {name: pd.factorize(rows.qid)[0] % FOLDS for name, rows in sets.items()}

    def correlations(name, used):
        return np.corrcoef(sets[name].score[used], scores[name][:, used])[0, 1:]

    chosen = [sum(correlations(name, folds[name] != fold) for name in sets).argmax() for fold in range(FOLDS)]
    for (name, rows), other in zip(sets.items(), reversed(sets)):
        by_fold = scores[name][np.array(chosen)[folds[name]], np.arange(len(rows))]
        report(f"{name}, constants chosen on other questions", rows, by_fold)
        best = correlations(other, slice(None)).argmax()
        report(f"{name}, constants chosen on {other}", rows, scores[name][best])
        print(f"  {candidates[best]}; all candidates: {np.sort(correlations(name, slice(None))).round(3)}")
    print(*(candidates[index] for index in chosen), sep="\n")


def negate(reference):
    """Put "not" after the first auxiliary verb, or None if there is none or the reference is negative already."""
    negated, count = regex.subn(r"\b(is|are|was|were|will|would|can|should)\b", r"\1 not", reference, count=1)
    return negated if count and not parse(tidy(reference)).is_negated.any() else None


def made_up_answers(question, reference):
    text = parse(tidy(reference))
    words = [word for word, is_content in zip(text.words, text.is_content) if is_content]
    return {
        "empty": "",
        "I do not know": "I do not know",
        "the question": question,
        "the question's words, reversed": " ".join(reversed(question.split())),
        "one word of a long reference": max(words, key=len) if len(words) >= 6 else None,
        "off the topic": "My cat likes to sleep in the garden all day.",
        "the reference, negated": negate(reference),
        "the reference's words, sorted": " ".join(sorted(words)),
    }


def gaming(sets, data_dir):
    for name, rows in sets.items():
        made_up = pd.DataFrame(
            {"qid": row.qid, "question": row.question, "reference": row.reference, "answer": answer, "kind": kind}
            for row in rows.drop_duplicates("qid").itertuples()
            for kind, answer in made_up_answers(row.question, row.reference).items()
            if answer is not None
        )
        real = rows.assign(kind=np.where(rows.score == 5, "real, with full marks", "real, other"))
        mixed = pd.concat([real, made_up], ignore_index=True)
        grades = np.concatenate([random_grades(rows, 5, seed=0), np.full(len(made_up), np.nan)])
        for label, grader in {"cca": CCAGrader(data_dir / GLOVE), "default": default_grader()}.items():
            result = exam_of(mixed, grader).suggest(grades)[np.isnan(grades)]
            means = result[["similarity", "suggested_grade", "review"]].groupby(mixed.kind, sort=False).mean()
            print(f"{name}, {label}, 5 grades a question\n{means.round(2)}", flush=True)


def doubts(sets, data_dir):
    for name, rows in sets.items():
        now = exam_of(rows, default_grader()).suggest()
        with mock.patch("mvrl.grading.exam.contradiction", return_value=""):
            without = exam_of(rows, default_grader()).suggest()
        kinds = rows.get("label", np.where(rows.score == 5, "full marks", "less"))
        for label, result in {"without the signs": without, "with them": now}.items():
            print(f"{name}, {label}: {result.review.sum()} of {len(rows)} rows are marked for review")
            waits, is_high = result.doubt != "", result.suggested_grade >= HIGH_GRADE
            counts = pd.DataFrame({"answers": 1, "reach the teacher": waits, "high and unmarked": is_high & ~waits})
            print(counts.groupby(kinds).sum().to_string(), flush=True)


def entailment(sets, data_dir):
    from sentence_transformers import CrossEncoder

    model = CrossEncoder(ENTAILMENT_MODEL)
    for name, rows in sets.items():
        sample = rows.assign(similarity=exam_of(rows, default_grader()).suggest().similarity).sample(
            900, random_state=0
        )
        start = time.process_time()
        pairs = list(zip(sample.answer.map(tidy), sample.reference))
        contradiction = model.predict(pairs, apply_softmax=True)[:, model.config.label2id["contradiction"]]
        print(f"{name}: {time.process_time() - start:.0f} s of CPU for {len(sample)} answers")
        for penalty in (0, 0.25, 0.75):
            report(
                f"{name}, similarity less {penalty} of the contradiction",
                sample,
                sample.similarity * (1 - penalty * contradiction),
            )


def speed(sets, data_dir):
    with tempfile.TemporaryDirectory() as folder:
        grade = ["-m", "mvrl.grade", f"answers={data_dir / MOHLER}", f"output={folder}/graded.csv"]
        commands = {
            "default grader": grade,
            "sentence cosine": ["-c", SENTENCE_COSINE, data_dir / MOHLER, DEFAULT_MODEL],
            "cca grader": [*grade, "grader=cca", f"vectors={data_dir / GLOVE}"],
        }
        for name, arguments in commands.items():
            start, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
            cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
            print(f"{name}: {time.perf_counter() - start:.0f} s, {cpu:.0f} s of CPU, load {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    parts = {
        "agreement": agreement,
        "curve": curve,
        "held-out": held_out,
        "gaming": gaming,
        "doubts": doubts,
        "entailment": entailment,
        "speed": speed,
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART")
    parser.add_argument("--data-dir", type=Path, default=os.environ.get("MVRL_DATA"))
    parser.add_argument("--quick", action="store_true", help="the parts that need no model, on made-up answers")
    options = parser.parse_args()
    if options.quick:
        ENCODER, DRAWS, TRIED = RandomEncoder(), 1, 2
        with tempfile.TemporaryDirectory() as folder:
            sets = toy_sets(Path(folder))
            for part in (agreement, curve, held_out, gaming, doubts):
                part(sets, Path(folder))
    elif not options.parts or set(options.parts) - set(parts) or not options.data_dir:
        parser.error(f"Give --data-dir and one or more of {', '.join(parts)}.")
    else:
        for part in options.parts:
            parts[part](load_sets(options.data_dir), options.data_dir)
