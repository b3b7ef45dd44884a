"""The rules that a model has learned, as users get them."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from surrograph._arrays import Bools
from surrograph._engine import request_of
from surrograph._findings import rule_page
from surrograph._findings.aggregation import Targets
from surrograph._findings.outlines import (
    Outline,
    outline_of_graph,
    outline_of_groups,
    outline_of_result,
)
from surrograph._findings.rules import RuleList, Share, find_rules, matches
from surrograph._findings.sections import Method
from surrograph._front.explanation import Explanation, result_of
from surrograph._graph import Graph
from surrograph._options import Options, whole_number
from surrograph._plugins import make_adapter, make_task, registry
from surrograph._report import colours
from surrograph._report.answers import Answer, Part
from surrograph._report.as_json import write_json
from surrograph._report.axes import frame_rows, new_axes
from surrograph._report.examples import Card, Reports
from surrograph._report.story import Phrase, Tile
from surrograph._report.summary import Summary
from surrograph._report.text import Destination, deliver, ems, one_line
from surrograph._report.view import View
from surrograph._results import Result
from surrograph._text import WIDTH, counted, wrapped


@dataclass(frozen=True, eq=False, repr=False)
class Rules:
    """When the model gives one class: if any of these rules matches. Made by `Findings.rules`.

    Iterating gives the sentences. Every figure is from targets that had no part in choosing the
    rules, and is about the model's answers, not the true labels.

    The intervals are Clopper and Pearson's. In a rule, a `terminal` node has one neighbour. At a
    hub, a motif is looked for in a sample of 5,000 partial copies.

    Attributes
    ----------
    output, class_name
        The class.
    """

    output: int
    class_name: str
    _list: RuleList
    _method: Method
    _targets: Targets

    @property
    def table(self) -> pd.DataFrame:
        """A row for each `rule`. Each share has an interval, such as `precision_ci_low`.

        `coverage` is the share of all targets that the rule matches, and `precision` the share of
        those to which the model gives the class. `base_rate` is that share among all targets, and
        `recall` the share of the class that the rule matches. `fidelity` is the share of all
        targets for which the rules so far, taken together, agree with the model.
        """
        return self._list.table.copy()

    @property
    def fidelity(self) -> float:
        """The share of targets for which the whole list agrees with the model."""
        return self._list.fidelity.value

    @property
    def sentences(self) -> list[str]:
        """Each rule in plain words."""
        sentences = []
        for row in self._list.table.itertuples():
            precision = Share(row.precision, row.precision_ci_low, row.precision_ci_high)
            if np.isnan(precision.value):
                evidence = f"None of the {self._method.noun}s that measured it has that."
            else:
                evidence = (
                    f"That holds for {_percent(precision)} of the {row.coverage:.0%} that match, "
                    f"against {row.base_rate:.0%} of all."
                )
            claim = f"If the {self._method.noun} has {row.rule}, the model says {self.class_name}."
            sentences.append(one_line(f"{claim} {evidence}"))
        return sentences

    @property
    def finding(self) -> str:
        """How much of the model the rules account for, in a sentence."""
        if not len(self):
            has_labels = self._example.players.node_labels is not None
            remedy = "" if has_labels else " Explain with node_labels=, so that motifs have some."
            return f"No motif or group tells when the model says {self.class_name}.{remedy}"
        base_rate, fidelity = self._list.base_rate.value, self._list.fidelity
        majority = max(base_rate, 1 - base_rate)
        subject = "This rule agrees" if len(self) == 1 else f"Together, the {len(self)} rules agree"
        verdict = "more" if fidelity.low > majority else "not clearly more"
        return (
            f"{subject} with the model for {_percent(fidelity)} of new {self._method.noun}s. That "
            f"is {verdict} than the {majority:.0%} for always giving the same answer."
        )

    def matches(
        self,
        graph: Any,
        node: Any = None,
        *,
        link: Any = None,
        edge: Any = None,
        node_labels: Any = None,
        groups: Iterable[Hashable] | None = None,
    ) -> Bools:
        """For each rule, whether it matches a new target. `.any()` is the list's prediction.

        Parameters
        ----------
        graph
            A graph like those explained, a molecule if molecules were, or an `Explanation`.
        node, link, edge
            The target, if the rules are not about whole graphs.
        node_labels
            As in `explain`. By default the attribute or function that the explanations had.
        groups
            The names of the groups that the target has, if the rules name groups of your own.
        """
        if isinstance(graph, Explanation):
            outline = outline_of_result(result_of(graph))
        else:
            request = request_of(node=node, link=link, edge=edge)
            outline = self._outline(graph, request, node_labels, groups)
        return matches(self._list.rules, [outline])[:, 0]

    def summary(self) -> Summary:
        """Text: the rules, how well they reproduce the model, and the method."""
        lines = [one_line(f"Rules for {self.class_name}"), "=" * WIDTH, wrapped(self.finding), ""]
        lines += [wrapped(text, f"{number}. ") for number, text in enumerate(self, 1)]
        lines += ["", wrapped(self._method_in_words)]
        return Summary("\n".join(lines))

    def plot(self, *, ax: Any = None) -> Any:
        """Each rule's precision with its interval, against the base rate. Returns the Axes.

        Parameters
        ----------
        ax
            The Axes to draw on; by default a new figure's.
        """
        table, base_rate = self._list.table, self._list.base_rate
        names = [one_line(name, 90) for name in table["rule"]]
        width = 6.4 + max(map(ems, names), default=0) * 10 / 72
        ax = new_axes(ax, width, 1.7 + 0.32 * max(len(table), 2))
        rows, ink = np.arange(len(table)), colours.of_sign(1)
        ax.axvspan(base_rate.low, base_rate.high, color=colours.TRIVIAL, alpha=0.3, linewidth=0)
        ax.axvline(base_rate.value, color=colours.MUTED, linewidth=0.9)
        low, high = table["precision_ci_low"], table["precision_ci_high"]
        ax.hlines(rows, low, high, colors=ink, linewidth=2, capstyle="round")
        ax.scatter(table["precision"], rows, s=26, color=ink, zorder=3)
        ax.set_xlim(0, 1.02)
        values = [f"matches {coverage:.0%}" for coverage in table["coverage"]]
        xlabel = (
            f"Share of the matches that the model puts in the class, with {self._method.percent} "
            f"intervals\nGrey: that share among all {self._method.noun}s"
        )
        frame_rows(ax, names, values, one_line(f"Rules for {self.class_name}"), xlabel)
        return ax

    def to_html(self, path: Destination = None, *, reports: Destination = None) -> str | None:
        """A page of the rules, each with its examples, in one file that needs no network.

        Parameters
        ----------
        path, reports
            As in `Findings.to_html`.
        """
        linked = Reports.of(reports, self._targets.results, path, self._targets.class_names)
        cards = rule_page.examples(self._list.rules, self._targets, self.output, linked)
        return deliver(self._answer(cards).to_html(), path)

    def to_json(self, path: Destination = None) -> str | None:
        """The rules with their conditions, figures and sentences.

        Parameters
        ----------
        path
            Where to write it. Without one, its text is returned.
        """
        rows = self._list.table.assign(sentence=self.sentences).to_dict("records")
        for row, rule in zip(rows, self._list.rules, strict=True):
            row["conditions"] = [
                {
                    "kind": "group" if condition.motif is None else "motif",
                    "name": condition.name,
                    "present": condition.present,
                }
                for condition in rule
            ]
        record = {
            "schema": "surrograph.rules/1",
            "output": self.output,
            "class_name": self.class_name,
            "finding": self.finding,
            "method": self._method_in_words,
            "confidence": self._method.confidence,
            "n_models": self._method.n_models,
            "fidelity": self.fidelity,
            "rules": rows,
        }
        return write_json(record, path)

    def __iter__(self) -> Iterator[str]:
        return iter(self.sentences)

    def __len__(self) -> int:
        return len(self._list.rules)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self._answer([[] for _ in self._list.rules]).to_notebook()

    def _answer(self, cards: list[list[Card]]) -> Answer:
        method, base_rate = self._method, self._list.base_rate.value
        table = rule_page.table(self._list, method.percent, cards)
        return Answer(
            kicker=f"Rules from {counted(method.n_explanations, 'explanation')}",
            title=one_line(f"When the model says {self.class_name}"),
            lede=[Phrase(" ".join([*self.sentences[:1], self.finding]))],
            tiles=[
                Tile("Rules", str(len(self)), "any one of which gives the class"),
                Tile("Agreement", f"{self.fidelity:.0%}", f"with the model, on new {method.noun}s"),
                Tile("Base rate", f"{base_rate:.0%}", f"of all {method.noun}s get the class"),
            ],
            parts=[Part("The rules", [table])] if len(self) else [],
            uncertainty=method.uncertainty,
            terms=rule_page.TERMS,
            facts={"Rules": self._method_in_words},
            notes=["The figures are about the model's answers, and not the true labels."],
            foot=method.foot,
        )

    @property
    def _example(self) -> Result:
        """One of the explanations, which says how a new graph is to be read."""
        return next(iter(self._targets.results.values()))

    @property
    def _method_in_words(self) -> str:
        method = self._method
        return (
            f"Chosen on {counted(self._list.n_proposed, method.unit)} and measured on "
            f"{self._list.n_measured:,} others (seed {method.seed}). In brackets are "
            f"{method.percent} intervals, for the variation {method.uncertainty}."
        )

    def _outline(
        self, graph: Any, request: dict[str, Any], labels: Any, groups: Iterable[Hashable] | None
    ) -> Outline:
        game = self._example.game
        if request.keys() != game.request.keys():
            wanted = " and ".join(["the graph", *(f"{name}=" for name in game.request)])
            raise ValueError(f"These rules are about a {self._method.noun}. Pass {wanted}.")
        if groups is None:
            groups = registry().hook.surrograph_group_kinds(graph=graph, context=game.context)
        conditions = [condition for rule in self._list.rules for condition in rule]
        names = [condition.group for condition in conditions if condition.motif is None]
        if names and groups is None:
            raise ValueError(
                f"The rules ask for groups such as {names[0]!r}. Name those that this target has "
                "in groups=, or pass its explanation."
            )
        if len(names) == len(conditions):
            return outline_of_groups(groups or ())
        labelled = self._labelled(graph, labels)
        return outline_of_graph(labelled, make_task(labelled, request), game.hops, groups or ())

    def _labelled(self, graph: Any, labels: Any) -> Graph:
        """The core's view of a new graph, with labels of the kind that the explanations had."""
        run, has_labels = self._example.run, self._example.players.node_labels is not None
        names = None
        if run.source is not None:
            is_same_graph = graph is run.source.graph
            names = _for_new_graph(run.source.options.node_names, is_same_graph)
            if labels is None:
                labels = _for_new_graph(run.source.options.node_labels, is_same_graph)
        options = Options(node_names=names, node_labels=labels)
        labelled = make_adapter(_no_model, graph, options).graph
        if has_labels and labelled.node_labels is None:
            raise ValueError("The rules name the labels of nodes. Pass this graph's node_labels=.")
        if labelled.node_labels is not None and not has_labels:
            raise ValueError("The rules were found without node labels. Pass a graph without any.")
        return labelled


def rules_of(targets: Targets, method: Method, output: int | None, max_rules: int) -> Rules:
    example = next(iter(targets.results.values()))
    if not example.readout.classifier:
        raise ValueError(
            "Rules are about a class, but the outputs were read as plain values. For a classifier, "
            "explain with returns='logits'."
        )
    n_outputs = len(example.game.prediction)
    if output is None and n_outputs > 2:
        raise ValueError(f"Say which class the rules are for: output=0 to {n_outputs - 1}.")
    output = n_outputs - 1 if output is None else whole_number("output", output, 0)
    if output >= n_outputs:
        choices = "0, which is the positive class" if n_outputs == 1 else f"0 to {n_outputs - 1}"
        raise ValueError(f"output={output} is out of range: the model's outputs are {choices}.")
    view = View(example, targets.class_names)
    if n_outputs > 1:
        class_name = view.class_name(output)
    else:
        class_name = view.class_names[-1] if view.class_names else "the positive class"
    rule_list = find_rules(targets, method, output, max_rules)
    return Rules(output, class_name, rule_list, method, targets)


def _for_new_graph(given: Any, is_same_graph: bool) -> Any:
    """Names or labels that were listed outright belong to their own graph alone."""
    return given if is_same_graph or isinstance(given, str) or callable(given) else None


def _no_model(*_inputs: object) -> None:
    """Stands in for the model, which an adapter does not need in order to read a graph."""


def _percent(share: Share) -> str:
    return f"{share.value:.0%} ({share.low:.0%} to {share.high:.0%})"
