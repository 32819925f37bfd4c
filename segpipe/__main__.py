from segpipe.cli import program

raise SystemExit(program())
