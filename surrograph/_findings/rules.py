"""A short list of rules that reproduces one of the model's classes.

Half of the clusters propose conditions and choose the rules, by sequential covering. The other half
measures them, so the choice cannot flatter the figures.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from surrograph._arrays import Bools, Floats
from surrograph._findings.aggregation import Targets
from surrograph._findings.conditions import Condition, Proposer, holds, propose
from surrograph._findings.outlines import (
    Outline,
    group_importance,
    node_importance,
    outline_of_result,
)
from surrograph._findings.sections import Method
from surrograph._inference.clusters import cluster_means
from surrograph._results import Result

Rule = tuple[Condition, ...]
"""It matches a target for which all its conditions hold."""

MAX_CONDITIONS = 3
_BEAM = 200
_PRICE_OF_PRESENCE, _PRICE_OF_ABSENCE = 0.003, 0.012
"""The share of the proposers that a condition must put right.

An absence costs more, since almost any few targets have some rare motif that tells them apart.
"""
_PRICE_OF_EDGE = 0.1
"""As a share of a condition's price, so that the smaller of two equally good motifs wins."""


class Share(NamedTuple):
    value: float
    low: float
    high: float


class RuleList(NamedTuple):
    rules: tuple[Rule, ...]
    table: pd.DataFrame
    base_rate: Share
    fidelity: Share
    n_proposed: int  # clusters
    n_measured: int


class _Answer(NamedTuple):
    """One model's class for one target."""

    result: Result
    outline: Outline
    cluster: int
    model: int
    is_of_class: bool


def find_rules(targets: Targets, method: Method, output: int, max_rules: int) -> RuleList:
    proposing, measuring = _split(_answers(targets, output), method.seed)
    proposers = [
        Proposer(
            answer.outline,
            answer.is_of_class,
            node_importance(answer.result),
            group_importance(answer.result),
        )
        for answer in proposing
    ]
    conditions = propose(proposers, method.motif_size)
    present = holds(conditions, [answer.outline for answer in proposing])
    conditions += [replace(condition, present=False) for condition in conditions]
    is_of_class = np.array([answer.is_of_class for answer in proposing])
    rules = _cover(conditions, np.vstack([present, ~present]), is_of_class, max_rules)

    n_proposed = len({answer.cluster for answer in proposing})
    n_measured = len({answer.cluster for answer in measuring})
    return RuleList(rules, *_measure(rules, measuring, method.confidence), n_proposed, n_measured)


def matches(rules: Sequence[Rule], outlines: Sequence[Outline]) -> Bools:
    """Rules by targets."""
    conditions = [condition for rule in rules for condition in rule]
    held = dict(zip(conditions, holds(conditions, outlines), strict=True))
    matched = [np.all([held[condition] for condition in rule], axis=0) for rule in rules]
    return np.array(matched, dtype=bool).reshape(len(rules), len(outlines))


def rule_name(rule: Rule) -> str:
    """Such as "[N - O] and no [Cl]". The brackets keep a motif's own commas apart."""
    names = []
    for condition in rule:
        name = condition.name if condition.motif is None else f"[{condition.name}]"
        names.append(name if condition.present else f"no {name}")
    return " and ".join(names)


def _answers(targets: Targets, output: int) -> list[_Answer]:
    answers = []
    for place, result in targets.results.items():
        outline, cluster = outline_of_result(result), targets.sources.cluster[place]
        for member, model in enumerate(targets.sources.models[place]):
            of_model = result.for_model(member)
            answers.append(_Answer(of_model, outline, cluster, model, predicts(of_model, output)))
    return answers


def predicts(result: Result, output: int) -> bool:
    readout, raw = result.readout, result.game.prediction[None]
    if readout.exclusive(raw):
        return bool(raw.argmax() == output)
    return bool(readout.probabilities(raw)[0, output] > 0.5)


def _split(answers: Sequence[_Answer], seed: int) -> tuple[list[_Answer], list[_Answer]]:
    """Two halves by cluster, each with half of those that hold the class."""
    with_class = {answer.cluster for answer in answers if answer.is_of_class}
    without_class = {answer.cluster for answer in answers if not answer.is_of_class}
    if min(len(with_class), len(without_class)) < 2:
        raise ValueError(
            f"Rules need targets on both sides, but the model gives this class to "
            f"{len(with_class):,} and another to {len(without_class):,}. Explain dozens of each."
        )
    drawn = np.random.default_rng(seed).permutation(sorted(with_class | without_class)).tolist()
    proposers = set(sorted(drawn, key=lambda cluster: cluster in with_class)[::2])
    proposing = [answer for answer in answers if answer.cluster in proposers]
    return proposing, [answer for answer in answers if answer.cluster not in proposers]


def _cover(
    conditions: Sequence[Condition], held: Bools, is_of_class: Bools, max_rules: int
) -> tuple[Rule, ...]:
    """Add the rule with the largest gain, until none has any.

    gain = (targets of the class) - w * (other targets) - price, among the targets that it matches
    and no earlier rule does. With w = max(1, odds of the class), a rule gains only if its precision
    is above both a half and the base rate.
    """
    odds = is_of_class.sum() / max(1, (~is_of_class).sum())
    worth = np.where(is_of_class, 1.0, -max(1.0, odds))
    n_edges = np.array([condition.n_edges for condition in conditions])
    is_present = np.array([condition.present for condition in conditions], dtype=bool)
    shares = np.where(is_present, _PRICE_OF_PRESENCE, _PRICE_OF_ABSENCE)
    prices = np.maximum(1.0, shares * len(worth)) * (1 + _PRICE_OF_EDGE * n_edges)
    rules: list[Rule] = []
    while len(rules) < max_rules and (chosen := _best_rule(held, worth, prices)):
        worth = np.where(held[chosen].all(axis=0), 0.0, worth)
        rules.append(tuple(conditions[number] for number in chosen))
    return tuple(rules)


def _best_rule(held: Bools, worth: Floats, prices: Floats) -> list[int]:
    """The conditions' numbers, by a beam search; none if no rule has a gain."""
    best: list[int] = []
    best_gain = 0.0
    beam: list[list[int]] = [[]]
    for _ in range(MAX_CONDITIONS if len(held) else 0):
        matched = np.array([held[rule].all(axis=0) for rule in beam])
        paid = np.array([prices[rule].sum() for rule in beam])
        gains = (matched * worth) @ held.T - paid[:, None] - prices
        # Rounding must not decide between equal gains: the earlier condition is the more important.
        order = np.argsort(-gains.round(6), axis=None, kind="stable")[:_BEAM]
        rows, added = np.unravel_index(order, gains.shape)
        beam = [sorted({*beam[row], int(number)}) for row, number in zip(rows, added, strict=True)]
        if gains.max() > best_gain + 1e-6:
            best, best_gain = beam[0], gains.max()
    return best


def _measure(
    rules: Sequence[Rule], answers: Sequence[_Answer], confidence: float
) -> tuple[pd.DataFrame, Share, Share]:
    """The table, the base rate, and the fidelity of the whole list."""
    cells = pd.DataFrame(
        [(0, answer.cluster, answer.model) for answer in answers],
        columns=["row", "cluster", "model"],
    )
    is_of_class = np.array([answer.is_of_class for answer in answers])

    def share(is_true: Bools, among: Bools | slice = slice(None)) -> Share:
        return _share(cells.assign(value=is_true.astype(float))[among], confidence)

    base_rate = share(is_of_class)
    is_covered = np.zeros(len(answers), dtype=bool)
    rows = []
    matched = matches(rules, [answer.outline for answer in answers])
    for rule, is_matched in zip(rules, matched, strict=True):
        is_covered = is_covered | is_matched
        rows.append(
            [
                rule_name(rule),
                *share(is_matched),
                *share(is_of_class, among=is_matched),
                *base_rate,
                *share(is_matched, among=is_of_class),
                *share(is_covered == is_of_class),
                cells["cluster"][is_matched].nunique(),
            ]
        )
    shares = "coverage", "precision", "base_rate", "recall", "fidelity"
    columns = [f"{name}{end}" for name in shares for end in ("", "_ci_low", "_ci_high")]
    table = pd.DataFrame(rows, columns=["rule", *columns, "n_clusters"])
    return table, base_rate, share(is_covered == is_of_class)


def _share(values: pd.DataFrame, confidence: float) -> Share:
    """The mean p over n clusters, with Clopper and Pearson's interval for n p successes in n.

    With several models it is widened to hold the interval that allows for their differences.
    """
    by_cluster = values.groupby("cluster")["value"].mean()
    n, successes, tail = len(by_cluster), float(by_cluster.sum()), (1 - confidence) / 2
    if not n:
        return Share(np.nan, 0.0, 1.0)
    low = betaincinv(successes, n - successes + 1, tail) if successes > 0 else 0.0
    high = betaincinv(successes + 1, n - successes, 1 - tail) if successes < n else 1.0
    if values["model"].nunique() > 1 and n > 1:
        crossed = cluster_means(values, min_clusters=2, confidence=confidence, correction="none")
        low, high = min(low, crossed["ci_low"].item()), max(high, crossed["ci_high"].item())
    return Share(successes / n, max(float(low), 0.0), min(float(high), 1.0))
