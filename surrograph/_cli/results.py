"""Printing results, and writing them where `-o` says."""

import re
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from os import W_OK, access
from pathlib import Path

import pandas as pd

from surrograph import Explanation, Failure, Findings, aggregate
from surrograph._files import replacing
from surrograph._front.explanation import result_of
from surrograph._report.as_json import explanation_record, write_json
from surrograph._report.examples import EACH, Reports, files_for, spelt, target_name
from surrograph._report.summary import output_text, quantity
from surrograph._report.tables import write_csv
from surrograph._report.text import one_line
from surrograph._report.view import ClassNames, View
from surrograph._results import Result
from surrograph._text import aligned, counted

_PICTURES = (".png", ".svg", ".pdf")
_NUMBERS = (".sgx", ".csv", ".json")
_SUFFIXES = (".html", ".csv", ".json", ".tex", *_PICTURES, ".sgx")


@dataclass(frozen=True)
class Outcome:
    name: str
    value: Result | Failure

    @classmethod
    def of(cls, value: Explanation | Result | Failure, unnamed: str = "graph") -> "Outcome":
        """Named by what it holds, so that a saved result is named as it was in its run."""
        if isinstance(value, Failure):
            return cls(spelt(value.target), value)
        result = result_of(value) if isinstance(value, Explanation) else value
        return cls(target_name(result) or unnamed, result)


def in_natural_order(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """By name, with 2 before 10."""

    def key(outcome: Outcome) -> list[tuple[int, str]]:
        parts = re.findall(r"[0-9]+|[^0-9]+", outcome.name)
        return [(len(part) if part.isdecimal() else 0, part) for part in parts]

    return sorted(outcomes, key=key)


def check_paths(paths: Sequence[Path], several: bool) -> None:
    """Refuse now what could not be written after the work."""
    for path in paths:
        suffix = _suffix(path)
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder. Give a file name.")
        if suffix not in _SUFFIXES:
            raise ValueError(f"Cannot write {path}: the suffix must be {', '.join(_SUFFIXES)}.")
        if suffix in _PICTURES and not find_spec("matplotlib"):
            raise ImportError(f"{path} needs matplotlib: pip install 'surrograph[plot]'")
        if several and suffix == ".sgx" and EACH not in path.name:
            raise ValueError(
                f"A .sgx file holds one result. Put {EACH} in its name, or use --store."
            )
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
        if path.exists() and not access(path, W_OK):
            raise ValueError(f"Cannot write {path}: it is read-only.")
        try:
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise ValueError(f"Cannot write {path}: {error.strerror}.") from error


def deliver(outcomes: Sequence[Outcome], args: Namespace) -> bool:
    """Write, then print, so that a closed pipe costs no file. True if no target failed."""
    delivery = _Delivery(outcomes, args)
    if not delivery.names:
        raise delivery.failures[0][1].error
    written, findings = [], None
    try:
        # The numbers first, since they cannot go wrong, and the findings last, since they can.
        for path in sorted(
            args.out, key=lambda p: (_suffix(p) not in _NUMBERS, EACH not in p.name)
        ):
            written.append(delivery.write(path))
        if args.findings:
            findings = delivery.findings
    finally:  # A file that cannot be made must not cost the summary.
        if args.json:
            print(delivery.as_json(None), end="")
        elif not args.quiet:
            print(delivery.summary())
            if findings is not None:
                print(f"\n{findings.summary(max(1, args.top))}")
            sys.stdout.flush()
            for description in written:
                print(f"Wrote {description}", file=sys.stderr)
    return not delivery.failures


class _Delivery:
    def __init__(self, outcomes: Sequence[Outcome], args: Namespace) -> None:
        self._outcomes, self._args = outcomes, args
        self._is_several = len(outcomes) > 1
        self.names: dict[Result, str] = {}
        self.failures: list[tuple[str, Failure]] = []
        for outcome in outcomes:
            if isinstance(outcome.value, Failure):
                self.failures.append((outcome.name, outcome.value))
            else:
                self.names[outcome.value] = outcome.name

    @cached_property
    def findings(self) -> Findings:
        values = [outcome.value for outcome in in_natural_order(self._outcomes)]
        given = [Explanation(value) if isinstance(value, Result) else value for value in values]
        return aggregate(given, self._args.findings or "auto", class_names=self._args.class_names)

    def write(self, path: Path) -> str:
        """Returns what was written, in words."""
        if not self._is_several or EACH in path.name:
            files = files_for(path, self.names.values())
            for result, file in zip(self.names, files, strict=True):
                if path == self._first_page(of_each=True) and self._reports is not None:
                    self._reports.write(result)
                else:
                    _write_result(Explanation(result), file, self._args.class_names)
            return f"{counted(len(files), 'file')} as {path}" if self._is_several else str(files[0])
        if _suffix(path) == ".csv":
            write_csv(self._all_rows(), path)
        elif _suffix(path) == ".json":
            self.as_json(path)
        elif _suffix(path) == ".tex":
            self.findings.to_latex(path)
        elif _suffix(path) == ".html":
            is_linked = path == self._first_page(of_each=False)
            self.findings.to_html(path, reports=self._reports if is_linked else None)
        else:
            _draw(self.findings, path)
        return str(path)

    def as_json(self, path: Path | None) -> str | None:
        """One target's record, or a list with an "error" for each target that failed."""
        values = [outcome.value for outcome in self._outcomes]
        records = [
            {"target": value.target, "error": str(value.error)}
            if isinstance(value, Failure)
            else explanation_record(value, None)
            for value in values
        ]
        return write_json(records if self._is_several else records[0], path)

    def summary(self) -> str:
        """Of several targets: a line for each of the first few, and for the first that failed."""
        k, n_done = self._args.top, len(self.names)
        if not self._is_several:
            return Explanation(next(iter(self.names))).summary(k)
        rows = [_overview_row(result, name) for result, name in list(self.names.items())[:k]]
        lines = [f"Explained {n_done:,} of {counted(len(self._outcomes), 'target')}"]
        if rows:
            lines += ["", *aligned(["target", "prediction", "leading", "effect", "R2"], rows, 3)]
        if n_done > k:
            lines.append(f"... and {n_done - k:,} more")
        lines += [one_line(f"Failed: {name}: {failed.error}") for name, failed in self.failures[:k]]
        return "\n".join(lines)

    @cached_property
    def _reports(self) -> Reports | None:
        """The targets' own pages, if there is also a page of findings to link them with."""
        pattern, overview = self._first_page(of_each=True), self._first_page(of_each=False)
        if pattern is None or overview is None or not self._is_several:
            return None
        return Reports(pattern, self.names, overview, self._args.class_names)

    def _first_page(self, *, of_each: bool) -> Path | None:
        pages = [path for path in self._args.out if _suffix(path) == ".html"]
        return next((path for path in pages if (EACH in path.name) == of_each), None)

    def _all_rows(self) -> pd.DataFrame:
        tables = []
        for result, name in self.names.items():
            table = result.table(result.main_table)
            if "output" not in table:
                table.insert(0, "output", Explanation(result).output)
            table.insert(0, "scale", result.readout.scale)
            table.insert(0, "explained", name)
            tables.append(table)
        return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def _suffix(path: Path) -> str:
    return path.suffix.lower()


def _overview_row(whole: Result, name: str) -> list[str]:
    result, table = whole.for_output(), View(whole).opening_table
    names, effects = result.names(table), result.table(table)["coef"]
    leading = [one_line(names[0]), f"{effects[0]:+.3g}"] if names else ["none", ""]
    prediction = f"{quantity(result)} = {output_text(result, result.prediction, 3)}"
    return [one_line(name), prediction, *leading, f"{result.r2:.2f}"]


def _write_result(exp: Explanation, path: Path, class_names: ClassNames) -> None:
    match _suffix(path):
        case ".html":
            exp.to_html(path, class_names=class_names)
        case ".csv":
            exp.to_csv(path)
        case ".tex":
            exp.to_latex(path)
        case ".json":
            exp.to_json(path)
        case ".sgx":
            exp.save(path)
        case _:
            _draw(exp, path, class_names)


def _draw(subject: Explanation | Findings, path: Path, class_names: ClassNames = None) -> None:
    import matplotlib

    matplotlib.use("agg")  # There may be no screen.
    import matplotlib.pyplot as plt

    if isinstance(subject, Explanation):
        axes = subject.plot(class_names=class_names)
    else:
        axes = subject.plot()
    figure = (axes[0] if isinstance(axes, list) else axes).figure
    with replacing(path) as file:
        figure.savefig(file, format=_suffix(path).removeprefix("."), dpi=150)
    plt.close(figure)
