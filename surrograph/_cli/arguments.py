"""The commands and their flags."""

import argparse
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from surrograph._cli import commands
from surrograph._options import CHOICES, RETURNS

_EXPLAIN = """\
Explain predictions of your own model. SOURCE names a function without arguments that returns
(model, graph), or (model, graph, options) with a dict of any options of sg.explain, such as
forward or node_labels. A list of retrainings may stand for the model. For --graph it returns a list
or data set in place of the graph."""
_EXAMPLES = """\
examples:
  surrograph explain train.py:load --node 42 -o report.html
  surrograph explain shop.model:load --link user:3 item:9 -o link.csv
  surrograph explain train.py:load --node 0..499 --jobs 4 --store run -o findings.html
  surrograph explain molecules.py:load --graph 3 8 -o "mol-{target}.html\""""
_OUT = """\
also write PATH; can be repeated. The suffix decides: .html (report), .csv, .json, .tex, .png, .svg,
.pdf or .sgx (the saved result). With several targets, {target} in the name makes a file for each;
without it, .csv and .json hold them all and the others show the findings across them"""


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # Abbreviations would stop working whenever a flag is added.
        formatter = argparse.RawDescriptionHelpFormatter
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"surrograph: error: {message} (see '{self.prog} --help')\n")


def make_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="surrograph",
        description="Explain a graph neural network's prediction with effects, intervals and "
        "p-values.",
        epilog="Start with 'surrograph demo'. Each command has its own --help.\n"
        "Exit status: 0 done, 1 the model, a target or a plugin failed, 2 bad input.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('surrograph')}")
    subparsers = parser.add_subparsers(dest="command", title="commands", metavar="COMMAND")

    def command(
        run: Callable[[argparse.Namespace], bool], summary: str, **settings: Any
    ) -> argparse.ArgumentParser:
        settings.setdefault("description", f"{summary[0].upper()}{summary[1:]}.")
        sub = subparsers.add_parser(run.__name__, help=summary, **settings)
        sub.set_defaults(run=run)
        sub.add_argument("--traceback", action="store_true", help="show errors in full")
        return sub

    demo = command(commands.demo, "train a small model and explain one of its predictions")
    demo.add_argument(
        "--dataset", default="karate", metavar="NAME", help="karate (default) or cora"
    )
    demo.add_argument(
        "--root", type=Path, metavar="DIR", help="the folder with Cora/raw; only read"
    )
    demo.add_argument("--node", nargs="+", action="extend", help="other nodes than the demo's own")
    demo.add_argument("--seed", type=_count, default=0, dest="rng", metavar="N", help="default: 0")
    _add_results(demo)

    explain = command(
        commands.explain,
        "explain predictions of your own model",
        usage="%(prog)s SOURCE [--node ... | --link A B | --edge ... | --graph ...] [options]",
        description=_EXPLAIN,
        epilog=_EXAMPLES,
    )
    explain.add_argument("source", metavar="SOURCE", help="module:function or file.py:function")
    _add_targets(explain)
    _add_results(explain)
    explain.add_argument(
        "--sanity", action="store_true", help="also ask whether untrained weights would give this"
    )
    _add_options(explain)

    report = command(commands.report, "show saved results or turn them into files, with no model")
    report.add_argument(
        "saved", nargs="+", type=Path, metavar="SAVED", help="a .sgx file, or a folder of them"
    )
    _add_results(report)

    difference = command(commands.difference, "show how two saved results of one target differ")
    difference.add_argument("saved", nargs=2, type=Path, metavar="SAVED", help="a .sgx file")
    difference.add_argument("-o", "--out", type=Path, metavar="PATH", help="also write it as CSV")
    difference.add_argument(
        "-k", "--top", type=_count, default=10, metavar="K", help="rows to print"
    )

    command(commands.plugins, "list the installed plugins, and any that failed to load")
    return parser


def _add_targets(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("targets (with none, the graph's own output)")
    add = group.add_mutually_exclusive_group().add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add("--node", **several, help="names or numbers, FIRST..LAST, or all; with types, movie:7")
    add("--link", nargs=2, action="append", metavar=("A", "B"), help="a pair; can be repeated")
    add("--edge", **several, metavar="ID", help="for a model with a row per edge; likewise")
    add("--graph", **several, metavar="I", help="places in the list of graphs, FIRST..LAST, or all")
    add = group.add_argument
    add(
        "--relation",
        metavar="NAME",
        help="the edge's relation, or the link's where its ends' types leave a choice",
    )
    add("--jobs", type=int, default=1, metavar="N", help="processes to use; -1 is one per core")
    add("--store", type=Path, metavar="DIR", help="save results here as they finish, and resume")


def _add_results(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("results").add_argument
    add("-o", "--out", action="append", default=[], type=Path, metavar="PATH", help=_OUT)
    add("-k", "--top", type=_count, default=10, metavar="K", help="rows to print (default: 10)")
    add("--class-names", nargs="+", metavar="NAME", help="one per output, for reports and plots")
    add(
        "--findings",
        nargs="?",
        const="auto",
        choices=("auto", "type", "labels", "distance"),
        metavar="BY",
        help="print what drives the model across the targets, with edges sorted by type, labels "
        "or distance",
    )
    add("--json", action="store_true", help="print JSON in place of the summary")
    add("-q", "--quiet", action="store_true", help="print only warnings and errors")


def _add_options(parser: argparse.ArgumentParser) -> None:
    """Each flag's `dest` is the option's name."""
    add = parser.add_argument_group("options, as in sg.explain").add_argument
    add("--seed", type=_count, dest="rng", metavar="N", help="the same seed gives the same result")
    add("--n-samples", type=int, metavar="N", help="model calls (default: grows with the players)")
    add("--precision", type=float, metavar="W", help="sample until the intervals are this narrow")
    add("--hops", type=int, metavar="K", help="the players' reach (default: the model's own)")
    add("--remove", nargs="+", choices=("edges", "nodes", "features"), help="what to switch off")
    add("--directions", choices=CHOICES["directions"], help="of an edge (default: separate)")
    add("--returns", choices=RETURNS, help="what the model gives (default: inferred)")
    add(
        "--class",
        type=_output,
        dest="output",
        metavar="C",
        help="the output to explain: a number, or all (default: the predicted class)",
    )
    add("--versus", type=_count, metavar="C", help="explain that class's lead over this one")
    add("--scale", choices=CHOICES["scale"], help="margin is the log-odds")
    add(
        "--sampler",
        metavar="NAME",
        help="default: a mixture of rates; 'surrograph plugins' lists them",
    )
    add("--rate", type=float, metavar="P", help="the share of players removed (default: 0.2)")
    add("--surrogate", metavar="NAME", help="default: auto; 'surrograph plugins' lists them")
    add(
        "--rank-by", choices=CHOICES["rank_by"], help="default: how much the answer depends on each"
    )
    add("--confidence", type=float, metavar="P", help="the intervals' level (default: 0.95)")
    add("--correction", metavar="NAME", help="for the q-values (default: fdr_bh)")
    add("--min-effect", type=float, metavar="D", help="test against effects up to this size")
    add("--node-names", metavar="ATTRIBUTE", help="the graph's attribute with unique names")
    add("--node-labels", metavar="ATTRIBUTE", help="the one with labels, such as elements or words")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, 0 or more")
    return int(text)


def _output(text: str) -> int | str:
    return text if text == "all" else _count(text)
