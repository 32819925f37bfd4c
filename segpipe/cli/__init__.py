"""The command line: a mistake is one line on standard error, and a status of 1."""

import gc
import logging
import sys
from collections.abc import Sequence

from segpipe.cli.arguments import parsers
from segpipe.cli.commands import RARELY, quieten_decoders
from segpipe.errors import SegpipeError, suggest

INTERRUPTED = 130


def program() -> int:
    """`main` as a whole process. Sweeping its many modules for garbage would take a fifth of it."""
    gc.set_threshold(RARELY)
    status = main(is_program=True)
    gc.freeze()  # Spares the last sweep, at exit.
    return status


def main(arguments: Sequence[str] | None = None, is_program: bool = False) -> int:
    """`is_program` says that nothing else runs in this process."""
    parser, commands = parsers()
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    logging.basicConfig(format="segpipe: %(message)s")
    quieten_decoders()
    try:
        if arguments and arguments[0] in commands:
            # A command's own parser lets options come between its positional arguments.
            options = commands[arguments[0]].parse_intermixed_args(arguments[1:])
            options.is_program = is_program
            options.command(options)
        elif arguments and not arguments[0].startswith("-"):
            raise SegpipeError(
                f"unknown command '{arguments[0]}'; {suggest(arguments[0], commands)}"
            )
        else:
            parser.parse_args(arguments)
            parser.print_help()
    except SegpipeError as error:
        print(f"segpipe: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("segpipe: interrupted", file=sys.stderr)
        return INTERRUPTED
    return 0
