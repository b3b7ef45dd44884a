"""The commands. Each returns whether all of its work succeeded."""

import sys
import warnings
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from surrograph import Explainer, Explanation, load
from surrograph import difference as difference_of
from surrograph._cli import targets
from surrograph._cli.results import Outcome, check_paths, deliver, in_natural_order
from surrograph._cli.source import run_source
from surrograph._errors import SurrographWarning, unknown
from surrograph._front.explainer import graph_of
from surrograph._front.explanation import result_of
from surrograph._many.store import read_file, read_folder
from surrograph._options import NAMES
from surrograph._plugins import registry
from surrograph._report.text import one_line
from surrograph._results import Failure, Result
from surrograph._text import aligned


def demo(args: Namespace) -> bool:
    check_paths(args.out, len(args.node or ()) > 1)
    demos = _demos()
    if args.dataset not in demos:
        raise unknown("data set", args.dataset, sorted(demos))
    model, graph, node = demos[args.dataset](args.root)
    explainer = Explainer(model, graph, **_options(args))
    nodes = targets.read_nodes(graph_of(explainer), args.node) if args.node else [node]
    return _explain(explainer, "node", {node: node for node in nodes}, args)


def explain(args: Namespace) -> bool:
    check_paths(args.out, len(args.node or args.link or args.edge or args.graph or ()) > 1)
    if args.relation and not (args.link or args.edge):
        raise ValueError("--relation goes with --link or --edge.")
    if not args.jobs:
        raise ValueError("--jobs is a number of processes, or -1 for one per core.")
    if args.store and args.store.exists() and not args.store.is_dir():
        raise ValueError(f"--store is a folder, but {args.store} is a file.")
    Explainer(None, **_options(args))  # a wrong option is told before any model is trained
    model, graph, options = run_source(args.source)
    options |= _options(args)
    if args.graph:
        chosen = targets.read_graphs(graph, args.graph)
        return _explain(Explainer(model, **options), "graph", chosen, args)
    graphs = None if args.node or args.link or args.edge else targets.several_graphs(graph)
    if graphs is not None:
        raise ValueError(f"{args.source} returned {len(graphs):,} graphs. Choose with --graph.")
    explainer = Explainer(model, graph, **options)
    if args.node:
        kind, asked = "node", targets.read_nodes(graph_of(explainer), args.node)
    elif args.link:
        kind, asked = "link", targets.read_links(graph_of(explainer), args.link, args.relation)
    elif args.edge:
        kind, asked = "edge", targets.read_edges(graph_of(explainer), args.edge, args.relation)
    else:
        return _explain(explainer, "graph", {None: graph}, args)
    return _explain(explainer, kind, {target: target for target in asked}, args)


def report(args: Namespace) -> bool:
    by_file: dict[Path, Result | Failure] = {}
    failures: list[Result | Failure] = []
    for path in dict.fromkeys(args.saved):
        if not (path.is_file() or (path.is_dir() and any(path.glob("*.sgx")))):
            raise ValueError(f"There is no saved result at {path}.")
        saved = read_folder(path) if path.is_dir() else [(path, read_file(path))]
        by_file |= {file: value for file, value in saved if file is not None}
        failures += [value for file, value in saved if file is None]
    outcomes = {file: Outcome.of(by_file[file], unnamed=file.stem) for file in sorted(by_file)}
    # Results of one target, as from two models, are told apart by their files.
    n_named = Counter(outcome.name for outcome in outcomes.values())
    named = [
        outcome if n_named[outcome.name] == 1 else replace(outcome, name=str(file.with_suffix("")))
        for file, outcome in outcomes.items()
    ]
    everything = in_natural_order([*named, *map(Outcome.of, failures)])
    check_paths(args.out, len(everything) > 1)
    return deliver(everything, args)


def difference(args: Namespace) -> bool:
    if args.out and args.out.suffix.lower() != ".csv":
        raise ValueError(f"Cannot write {args.out}: the suffix must be .csv.")
    check_paths([args.out] if args.out else [], several=False)
    for path in args.saved:
        if not path.is_file():
            raise ValueError(f"There is no saved result at {path}.")
    first, second = map(load, args.saved)
    gap = difference_of(first, second)
    if args.out:
        gap.to_csv(args.out, table=result_of(first).main_table)
    print(gap.summary(max(1, args.top)))
    return True


def plugins(args: Namespace) -> bool:
    with warnings.catch_warnings(action="ignore", category=SurrographWarning):
        known = registry()  # its failures are listed below
    rows = []
    for entry in sorted(entry_points(group="surrograph"), key=lambda entry: entry.name):
        callers = known.manager.get_hookcallers(known.manager.get_plugin(entry.name)) or []
        offers = ", ".join(sorted(hook.name.removeprefix("surrograph_") for hook in callers))
        if entry.name in known.failures:
            offers = f"FAILED: {one_line(known.failures[entry.name])}"
        package = f"{entry.dist.name} {entry.dist.version}" if entry.dist else entry.value
        rows.append([entry.name, package, offers or "nothing"])
    print(*aligned(["plugin", "package", "offers"], rows, 3), "", sep="\n")
    for kind in ("sampler", "surrogate"):
        print(f"{kind}s: {', '.join(sorted(known.factories(kind)))}")
    print(f"demos: {', '.join(sorted(_demos()))}")
    return not known.failures


def _explain(explainer: Explainer, kind: str, asked: Mapping[Any, Any], args: Namespace) -> bool:
    """`asked` has graphs by their place in the list, or other targets by themselves."""
    check_paths(args.out, len(asked) > 1)
    effort: dict[str, Any] = {"progress": False} if args.quiet else {}
    store, jobs = getattr(args, "store", None), getattr(args, "jobs", 1)
    if len(asked) > 1 or store:
        is_from_list = kind == "graph" and None not in asked
        request: dict[str, Any] = {f"{kind}s": asked if is_from_list else list(asked.values())}
        values = explainer.explain_many(**request, n_jobs=jobs, store=store, **effort)
    else:
        ((name, target),) = asked.items()
        with warnings.catch_warnings():
            if not args.quiet:  # The summary has them.
                warnings.simplefilter("ignore", SurrographWarning)
            result = result_of(explainer.explain(**{kind: target}, **effort))
        values = [Explanation(result.with_run(name=name) if kind == "graph" else result)]
    succeeded = deliver([Outcome.of(value) for value in values], args)

    if getattr(args, "sanity", False):
        explained = [pair for pair in zip(values, asked.values(), strict=True) if pair[0]]
        graphs = [graph for _, graph in explained] if kind == "graph" else None
        for check in explainer.sanity([exp for exp, _ in explained], graph=graphs):
            print(f"\n{check}", file=sys.stderr if args.json else None)
    return succeeded


def _options(args: Namespace) -> dict[str, Any]:
    given = {name: getattr(args, name, None) for name in NAMES}
    return {name: value for name, value in given.items() if value is not None}


def _demos() -> dict[str, Callable[[Path | None], tuple[Any, Any, Hashable]]]:
    """By name, what gives a trained model, its graph and a node to explain."""
    offers = registry().hook.surrograph_demos()
    return {name: make for offer in offers for name, make in offer.items()}
