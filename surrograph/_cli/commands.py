"""The commands. Each returns whether all of its work succeeded."""

import sys
import warnings
from argparse import Namespace
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from surrograph import Explainer, Explanation, load
from surrograph import difference as difference_of
from surrograph._cli import targets
from surrograph._cli.results import Results, check_paths, deliver
from surrograph._cli.source import run_source
from surrograph._errors import SurrographWarning, unknown
from surrograph._front.explainer import graph_of
from surrograph._front.explanation import result_of
from surrograph._options import NAMES
from surrograph._plugins import registry
from surrograph._report.text import one_line
from surrograph._text import aligned


def demo(args: Namespace) -> bool:
    check_paths(args.out, len(args.node or ()) > 1)
    demos = _demos()
    if args.dataset not in demos:
        raise unknown("data set", args.dataset, sorted(demos))
    model, graph, node = demos[args.dataset](args.root)
    explainer = Explainer(model, graph, **_options(args))
    nodes = targets.read_nodes(graph_of(explainer), args.node) if args.node else [node]
    return _explain(explainer, "node", {targets.spell(node): node for node in nodes}, args)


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
        chosen = {str(i): one for i, one in targets.read_graphs(graph, args.graph).items()}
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
        return _explain(explainer, "graph", {"graph": graph}, args)
    return _explain(explainer, kind, {targets.spell(one): one for one in asked}, args)


def report(args: Namespace) -> bool:
    files: list[Path] = []
    for path in args.saved:
        found = sorted(path.glob("*.sgx")) if path.is_dir() else [path] * path.is_file()
        if not found:
            raise ValueError(f"There is no saved result at {path}.")
        files += found
    files = list(dict.fromkeys(files))
    check_paths(args.out, len(files) > 1)
    names = [file.stem for file in files]
    if len(set(names)) < len(files):
        names = [str(file.with_suffix("")) for file in files]
    return deliver(dict(zip(names, map(load, files), strict=True)), args)


def difference(args: Namespace) -> bool:
    if args.out and args.out.suffix.lower() != ".csv":
        raise ValueError(f"Cannot write {args.out}: the suffix must be .csv.")
    check_paths([args.out] if args.out else [], several=False)
    for path in args.saved:
        if not path.is_file():
            raise ValueError(f"There is no saved result at {path}.")
    first, second = map(load, args.saved)
    found = difference_of(first, second)
    if args.out:
        found.to_csv(args.out, table=result_of(first).main_table)
    print(found.summary(max(1, args.top)))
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


def _explain(explainer: Explainer, kind: str, asked: Mapping[str, Any], args: Namespace) -> bool:
    check_paths(args.out, len(asked) > 1)
    effort: dict[str, Any] = {"progress": False} if args.quiet else {}
    store, jobs = getattr(args, "store", None), getattr(args, "jobs", 1)
    results: Results
    if len(asked) > 1 or store:
        request: dict[str, Any] = {f"{kind}s": list(asked.values())}
        found = explainer.explain_many(**request, n_jobs=jobs, store=store, **effort)
        results = dict(zip(asked, found, strict=True))
    else:
        with warnings.catch_warnings():
            if not args.quiet:  # the summary has them
                warnings.simplefilter("ignore", SurrographWarning)
            results = {n: explainer.explain(**{kind: one}, **effort) for n, one in asked.items()}
    succeeded = deliver(results, args)
    if getattr(args, "sanity", False):
        done = {name: exp for name, exp in results.items() if isinstance(exp, Explanation)}
        graphs = [asked[name] for name in done] if kind == "graph" else None
        for check in explainer.sanity(done.values(), graph=graphs):
            print(f"\n{check}", file=sys.stderr if args.json else None)
    return succeeded


def _options(args: Namespace) -> dict[str, Any]:
    return {name: value for name in NAMES if (value := getattr(args, name, None)) is not None}


def _demos() -> dict[str, Any]:
    return {name: f for offer in registry().hook.surrograph_demos() for name, f in offer.items()}
