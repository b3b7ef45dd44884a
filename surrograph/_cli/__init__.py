"""The `surrograph` command."""

import os
import sys
import warnings
from collections.abc import Sequence

from surrograph._cli.arguments import make_parser
from surrograph._errors import ModelError
from surrograph._report.text import one_line

FAILED, BAD_INPUT, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    parser = make_parser()
    args = parser.parse_args(argv)
    if args.command is None:
        parser.print_help(sys.stderr)
        return BAD_INPUT
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            succeeded = args.run(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        resume = " The same command goes on from here." if getattr(args, "store", None) else ""
        _say(f"interrupted.{resume}")
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has left, as `head` does. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return PIPE_CLOSED
    except Exception as error:  # Whatever went wrong, the user gets one line and a status.
        if args.traceback:
            raise
        if isinstance(error, ValueError | TypeError | RuntimeError | ImportError | OSError):
            _say(f"error: {error}")
        else:
            _say(f"error: {type(error).__name__}: {error} (--traceback shows where)")
        bad_input = isinstance(error, ValueError | TypeError) and not isinstance(error, ModelError)
        return BAD_INPUT if bad_input else FAILED
    return 0 if succeeded else FAILED


def _show_warning(message: Warning | str, *_where: object, **_how: object) -> None:
    _say(f"warning: {message}")


def _say(message: str) -> None:
    print(f"surrograph: {one_line(message)}", file=sys.stderr)
