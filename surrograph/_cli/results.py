"""Printing results, and writing them where `-o` says."""

import re
import sys
import tempfile
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from os import W_OK, access
from pathlib import Path
from typing import Any

import pandas as pd

from surrograph import Explanation, Failure, Findings, aggregate
from surrograph._files import replacing
from surrograph._front.explanation import result_of
from surrograph._report.as_json import explanation_record, write_json
from surrograph._report.summary import quantity
from surrograph._report.tables import write_csv
from surrograph._report.text import one_line
from surrograph._text import aligned, counted

Results = Mapping[str, Explanation | Failure]  # by the target in words

_EACH = "{target}"
_PICTURES = (".png", ".svg", ".pdf")
_NUMBERS = (".sgx", ".csv", ".json")
_SUFFIXES = (".html", ".csv", ".json", ".tex", *_PICTURES, ".sgx")


def check_paths(paths: Sequence[Path], several: bool) -> None:
    """Refuse now what could not be written after the work."""
    for path in paths:
        suffix = path.suffix.lower()
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder. Give a file name.")
        if suffix not in _SUFFIXES:
            raise ValueError(f"Cannot write {path}: the suffix must be {', '.join(_SUFFIXES)}.")
        if suffix in _PICTURES and not find_spec("matplotlib"):
            raise ImportError(f"{path} needs matplotlib: pip install 'surrograph[plot]'")
        if several and suffix == ".sgx" and _EACH not in path.name:
            raise ValueError(
                f"A .sgx file holds one result. Put {_EACH} in its name, or use --store."
            )
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: there is no folder {path.parent}.")
        if path.exists() and not access(path, W_OK):
            raise ValueError(f"Cannot write {path}: it is read-only.")
        try:
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise ValueError(f"Cannot write {path}: {error.strerror}.") from error


def deliver(results: Results, args: Namespace) -> bool:
    """Write, then print, so that a closed pipe costs no file. True if no target failed."""
    done = {name: exp for name, exp in results.items() if isinstance(exp, Explanation)}
    if not done:
        raise next(item.error for item in results.values() if isinstance(item, Failure))
    several = len(results) > 1
    written: list[object] = []
    findings = None
    try:
        # The numbers first, since they cannot go wrong.
        for path in sorted(args.out, key=lambda path: path.suffix.lower() not in _NUMBERS):
            if not several or _EACH in path.name:
                for file, (name, exp) in zip(_files(path, list(done)), done.items(), strict=True):
                    _write(exp, file, _wording(name, args))
                written.append(f"{counted(len(done), 'file')} as {path}" if several else file)
                continue
            if path.suffix.lower() == ".csv":
                write_csv(_all_rows(done), path)
            elif path.suffix.lower() == ".json":
                _as_json(results, path)
            else:
                findings = findings or _findings(results, args)
                _write(findings, path, {})
            written.append(path)
        if args.findings:
            findings = findings or _findings(results, args)
    finally:  # a file that cannot be made must not cost the summary
        if args.json:
            print(_as_json(results, None), end="")
        elif not args.quiet:
            first = next(iter(done.values()))
            print(_overview(results, args.top) if several else first.summary(args.top))
            if findings and args.findings:
                print(f"\n{findings.summary(max(1, args.top))}")
            sys.stdout.flush()
            for what in written:
                print(f"Wrote {what}", file=sys.stderr)
    return len(done) == len(results)


def _wording(name: str, args: Namespace) -> dict[str, Any]:
    # A result does not know its graph's place in the list.
    placed = args.command == "explain" and args.graph
    return {"class_names": args.class_names, "title": f"Graph {name}" if placed else None}


def _findings(results: Results, args: Namespace) -> Findings:
    return aggregate(results.values(), args.findings or "auto", class_names=args.class_names)


def _write(result: Explanation | Findings, path: Path, wording: dict[str, Any]) -> None:
    suffix = path.suffix.lower()
    if suffix == ".html":
        result.to_html(path, **wording)
    elif suffix == ".csv":
        result.to_csv(path)
    elif suffix == ".tex":
        result.to_latex(path)
    elif suffix in _PICTURES:
        _draw(result, path, wording)
    elif isinstance(result, Explanation) and suffix == ".json":
        result.to_json(path)
    elif isinstance(result, Explanation):
        result.save(path)


def _draw(result: Explanation | Findings, path: Path, wording: dict[str, Any]) -> None:
    import matplotlib

    matplotlib.use("agg")  # there may be no screen
    import matplotlib.pyplot as plt

    axes = result.plot(**wording)
    figure = (axes[0] if isinstance(axes, list) else axes).figure
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)
    plt.close(figure)


def _files(path: Path, names: Sequence[str]) -> Iterator[Path]:
    taken: set[str] = set()
    for name in names:
        slug = _slug(name)
        while slug.casefold() in taken:  # some file systems ignore case
            slug += "_"
        taken.add(slug.casefold())
        yield path.with_name(path.name.replace(_EACH, slug))


def _slug(name: str) -> str:
    """A node's name may hold anything, and must not lead out of the folder."""
    return re.sub(r"\W+", "-", name).strip("-")[:60] or "target"


def _as_json(results: Results, path: Path | None) -> str | None:
    """One target's record, or a list in the order asked, with an "error" for each that failed."""
    records = [
        explanation_record(result_of(one), None)
        if isinstance(one, Explanation)
        else {"target": one.target, "error": str(one.error)}
        for one in results.values()
    ]
    return write_json(records if len(records) > 1 else records[0], path)


def _all_rows(done: Mapping[str, Explanation]) -> pd.DataFrame:
    tables = []
    for name, exp in done.items():
        table = (result := result_of(exp)).table(result.game.remove[0])
        if "output" not in table:
            table.insert(0, "output", exp.output)
        table.insert(0, "scale", exp.scale)
        table.insert(0, "explained", name)
        tables.append(table)
    return pd.concat([table for table in tables if len(table)] or tables, ignore_index=True)


def _overview(results: Results, k: int) -> str:
    """A line for each of the first `k` targets, and for the first `k` that failed."""
    done = [(name, exp) for name, exp in results.items() if isinstance(exp, Explanation)]
    failed = [(name, item) for name, item in results.items() if isinstance(item, Failure)]
    rows = []
    for name, whole in done[:k]:
        exp = result_of(whole).for_output()
        table = exp.game.remove[0]
        leading = zip(exp.names(table), exp.table(table)["coef"], strict=True)
        player, effect = next(((one_line(n), f"{c:+.3g}") for n, c in leading), ("none", ""))
        prediction = f"{quantity(exp)} = {exp.prediction:.3g}"
        rows.append([one_line(name), prediction, player, effect, f"{exp.r2:.2f}"])
    lines = [f"Explained {len(done):,} of {counted(len(results), 'target')}"]
    if rows:
        lines += ["", *aligned(["target", "prediction", "leading", "effect", "R2"], rows, 3)]
    if len(done) > k:
        lines.append(f"... and {len(done) - k:,} more")
    lines += [one_line(f"Failed: {name}: {item.error}") for name, item in failed[:k]]
    return "\n".join(lines)
