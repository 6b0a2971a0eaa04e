"""The default grader: how much of the reference an answer covers, by each word's vector in its context."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from mvrl.core.matrices import unit_rows
from mvrl.grading.contradictions import yes_or_no
from mvrl.grading.question import NON_ANSWERS, Oddity, Question, Scores
from mvrl.grading.text import Text

DEFAULT_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
_PASSAGE_WORDS = 100  # fits the window of a small model, which would cut a longer text short
_TEXTS_AT_ONCE = 1_000  # enough to batch by length, few enough to keep memory flat
DEFAULT_FLOOR = 0.35  # benchmarks/grading.py chooses it on other questions than it is scored on
_SAME_WORD_COSINE = 0.9
_USES_OF_A_WORD = 2
_SMALL_CLASS = 3
_OFF_TOPIC_COSINE = 0.1


@dataclass(frozen=True)
class WordVectors:
    """The vectors of one text."""

    words: np.ndarray  # a unit vector a word
    meaning: np.ndarray
    has_known_word: bool


class WordEncoder:
    """Loads `model`, a name on the Hugging Face hub or a folder, on first use."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        self.model = model

    def encode(self, texts: Iterable[Text]) -> Iterator[WordVectors]:
        """Each text's vectors, in order."""
        texts = iter(texts)
        while batch := list(islice(texts, _TEXTS_AT_ONCE)):
            passages = [_passages(text) for text in batch]
            tokens = self._tokens([string for parts in passages for string, _ in parts])
            for text, parts in zip(batch, passages):
                yield _pool(text, [(spans, *next(tokens)) for _, spans in parts])

    def _tokens(self, strings: list[str]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """For each string: its tokens' spans, vectors and whether the vocabulary has them."""
        network = self.network
        vectors = network.encode(strings, prompt="", output_value="token_embeddings", show_progress_bar=False)
        split = network.tokenizer(
            strings, truncation=True, max_length=network.max_seq_length, return_offsets_mapping=True
        )
        for spans, ids, rows in zip(split["offset_mapping"], split["input_ids"], vectors):
            known = np.array(ids) != network.tokenizer.unk_token_id
            yield np.array(spans).reshape(-1, 2), rows.float().cpu().numpy()[: len(ids)], known

    @cached_property
    def network(self) -> Any:
        """The model, which is downloaded if it is not on disk."""
        try:
            from sentence_transformers import SentenceTransformer
            from transformers.utils.logging import disable_progress_bar
        except ImportError:
            raise ValueError(
                'The default grader needs the grading extra: pip install ".[grading]" in a clone of mvrl. '
                "grader=cca vectors=FILE works without it."
            ) from None
        disable_progress_bar()
        try:
            network = SentenceTransformer(str(self.model))
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise ValueError(
                f"Cannot load the model {self.model}. Give model= a sentence-transformers name or folder. ({cause})"
            ) from error
        if not getattr(network.tokenizer, "is_fast", False):
            raise ValueError(f"{self.model} does not locate its tokens in the text. Use one like {DEFAULT_MODEL}.")
        return network


def _passages(text: Text) -> list[tuple[str, np.ndarray]]:
    """Cut a text between words. Each piece comes with its words' spans within it."""
    groups = np.split(text.spans, range(_PASSAGE_WORDS, len(text), _PASSAGE_WORDS))
    cuts = [0, *(int(spans[0, 0]) for spans in groups[1:]), len(text.string)]
    return [(text.string[start:end].rstrip(), spans - start) for spans, start, end in zip(groups, cuts, cuts[1:])]


def _pool(text: Text, passages: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]) -> WordVectors:
    words, is_whole = [], []
    for word_spans, token_spans, vectors, known in passages:
        overlaps = (token_spans[:, 0] < word_spans[:, 1:]) & (token_spans[:, 1] > word_spans[:, :1])
        words.append((overlaps & known).astype(np.float32) @ vectors)
        is_whole.append((overlaps.sum(axis=1) == 1) & (overlaps & known).any(axis=1))
    whole_text = sum(vectors.sum(axis=0) for _, _, vectors, _ in passages)
    unit = unit_rows(np.vstack([*words, whole_text]))
    # A subword model spells any gibberish, so only a word with a token of its own counts as known.
    has_known_word = any(whole and word.isalnum() for whole, word in zip(np.concatenate(is_whole), text.words))
    return WordVectors(unit[:-1], unit[-1], has_known_word)


@dataclass(frozen=True)
class Hyperparameters:
    """The constants that were chosen on data. benchmarks/grading.py chooses them again on held-out questions."""

    unrelated_cosine: float = 0.2
    given_weight: float = 0.1  # of a reference word that the question gives away
    function_weight: float = 0.15
    echo_credit: float = 0.5  # for a word of the question standing in for a new word of the reference
    negated_credit: float = 0.5
    consensus: float = 0.6


class CoverageGrader:
    """Matches each word of the reference with a word of the answer, by their vectors in context.

    While no grade is given, a similarity s earns 1 - (1 - floor) (1 - s)² of the points.

    Parameters
    ----------
    model : str
        A sentence-transformers model's name or folder. It is loaded when the first answer is scored.
    floor : float
        The share of the points for an attempt that covers nothing. Odd answers do not get it, and grades outweigh it.
    """

    def __init__(self, model: str = DEFAULT_MODEL, floor: float = DEFAULT_FLOOR) -> None:
        if not isinstance(floor, int | float) or not 0 <= floor < 1:
            raise ValueError(f"floor is the share of the points for any attempt, from 0 to below 1, not {floor!r}.")
        self.floor = floor
        self.encoder = WordEncoder(model)
        self.hyperparameters = Hyperparameters()

    def score(self, questions: Sequence[Question]) -> Iterator[Scores]:
        """Compare each question's answers with its reference."""
        texts = (text for each in questions for text in (each.prompt, each.reference, *each.answers))
        encodings = self.encoder.encode(texts)
        for question in questions:
            prompt, reference, weights = next(encodings), next(encodings), self._weights(question)
            coverage, meaning, oddities = [], [], []
            for answer, encoding in zip(question.answers, encodings):
                credit = self._credit(question, answer, reference.words @ encoding.words.T)
                coverage.append(_assign(credit, weights))
                meaning.append(encoding.meaning)
                is_familiar = (answer.occurs_in(question.reference) & answer.is_content).any()
                oddities.append(None if is_familiar else _strangeness(encoding, prompt, reference))
            similarity = self._similarity(question, weights, np.array(coverage), np.array(meaning))
            share = similarity * (2 - similarity)  # a right answer in a student's own words never covers everything
            yield Scores(similarity, share, np.array(coverage), np.array(meaning), oddities, self.floor)

    def _weights(self, question: Question) -> np.ndarray:
        reference, counts = question.reference, Counter(question.reference.stems)
        given = np.where(question.is_given, self.hyperparameters.given_weight, 1)
        content = np.where(reference.is_content, 1, self.hyperparameters.function_weight)
        return given * content / [counts[stem] for stem in reference.stems]

    def _credit(self, question: Question, answer: Text, cosines: np.ndarray) -> np.ndarray:
        """What each word of the answer (columns) would earn for each word of the reference (rows)."""
        reference, floor = question.reference, self.hyperparameters.unrelated_cosine
        same_stem = reference.stems[:, None] == answer.stems
        cosines = np.where(same_stem, (1 + cosines) / 2, cosines)
        credit = np.clip((cosines - floor) / (_SAME_WORD_COSINE - floor), 0, 1)
        credit[np.outer(reference.is_number, answer.is_number) & ~same_stem] = 0
        credit[np.outer(~question.is_given, answer.occurs_in(question.prompt))] *= self.hyperparameters.echo_credit
        if reference.is_negated.any() != answer.is_negated.any():
            credit[reference.is_negated[:, None] != answer.is_negated] *= self.hyperparameters.negated_credit
        return credit

    def _similarity(
        self, question: Question, weights: np.ndarray, coverage: np.ndarray, meaning: np.ndarray
    ) -> np.ndarray:
        attempts = np.array([oddity not in NON_ANSWERS for oddity in question.oddities])
        similarity = np.zeros(len(attempts))
        if not attempts.any():
            return similarity
        coverage, meaning = coverage[attempts], meaning[attempts]
        trust = (len(coverage) - 1) / (len(coverage) + _SMALL_CLASS)
        # A word that all answers have, or none, tells little about who understood.
        weights = weights * (trust * coverage.std(axis=0) + (1 - trust) * 0.2)
        covered = coverage @ weights / weights.sum()
        # Right answers resemble each other more than wrong ones do, also in words that the reference lacks.
        typicality = meaning @ meaning.mean(axis=0)
        doubt = 1 - covered**4  # an answer that covers everything needs no support from the class
        similarity[attempts] = covered + self.hyperparameters.consensus * trust * doubt * (
            typicality - typicality.mean()
        )
        opposed = [
            oddity is Oddity.NEGATES or yes_or_no(answer) * yes_or_no(question.reference) < 0
            for answer, oddity in zip(question.answers, question.oddities)
        ]
        return np.clip(similarity * np.where(opposed, self.hyperparameters.negated_credit, 1), 0, 1)


def _assign(credit: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each reference word's credit under the best matching. A lone word cannot stand in for a whole sentence."""
    offers = np.tile(credit, _USES_OF_A_WORD)
    rows, columns = linear_sum_assignment(offers * weights[:, None], maximize=True)
    coverage = np.zeros(len(weights), dtype=np.float32)
    coverage[rows] = offers[rows, columns]
    return coverage


def _strangeness(answer: WordVectors, prompt: WordVectors, reference: WordVectors) -> Oddity | None:
    if not answer.has_known_word:
        return Oddity.UNKNOWN_WORDS
    is_related = max(answer.meaning @ prompt.meaning, answer.meaning @ reference.meaning) > _OFF_TOPIC_COSINE
    return None if is_related else Oddity.OFF_TOPIC
