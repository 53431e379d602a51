"""The table of every operation by interface, beside its peers.

The CLI and ogr2ogr include process start; Python, SQL and the other peers are timed in a process that has done
the same on a small input. "peer / ours" sets commands against the CLI, and libraries against Python.
"""

import argparse
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from benchmarks import cells
from benchmarks.inputs import SIMULATED, Input, write_csv
from benchmarks.measuring import TRAJSEG, Measured, another_process, elsewhere, time_commands
from benchmarks.operations import DROP, OPERATIONS

PREPARER = another_process()


@contextmanager
def loaded(source: Input, shape: str, size: int) -> Iterator[int]:
    """The input as a file, a dataset and a plain table. Yields its number of fixes."""
    n_fixes = elsewhere(write_csv, source.csv, shape, size)
    elsewhere(cells.load, source)
    yield n_fixes
    with psycopg.connect(source.url) as connection:
        connection.execute(f"{cells.filled(DROP, source)}; DROP TABLE {source.name}_rows")


def time_command_line(operation: str, source: Input, *commands: str) -> Measured:
    PREPARER.submit(cells.prepare, operation, source).result()
    pg = f"PG:{make_conninfo(source.url)}"
    words = [[cells.filled(word, source, pg=pg) for word in shlex.split(command)] for command in commands]
    return time_commands(*words, TRAJSEG_DB=source.url)


def row(name: str, source: Input, small: Input, n_fixes: int, options: argparse.Namespace) -> str:
    operation = OPERATIONS[name]

    def best(measure: partial[Measured]) -> Measured:
        return min(measure() for _ in range(options.repeats))

    ours, peers = {}, []
    # Python last, so that the dataset is left as an import makes it.
    for interface in ("sql", "cli", "python"):
        if interface in options.interfaces and getattr(operation, interface) and n_fixes <= operation.limit:
            commands = [f"{shlex.quote(str(TRAJSEG))} {command}" for command in operation.cli]
            ours[interface] = best(
                partial(time_command_line, name, source, *commands)
                if interface == "cli"
                else partial(elsewhere, cells.time_ours, name, interface, source, small)
            )
    for label, peer in operation.peers.items():
        if "peers" in options.interfaces and n_fixes <= peer.limit:
            if is_command := " " in peer.run:
                theirs = best(partial(time_command_line, "read floor", source, peer.run))
            else:
                theirs = best(partial(elsewhere, cells.time_peer, peer, source, small))
            like = ours.get("cli" if is_command else "python")
            peers.append(f"{label} {theirs}" + (f" ({theirs.seconds / like.seconds:.2g}x)" if like else ""))
    columns = (
        name,
        *(str(ours.get(interface, "")) for interface in ("cli", "python", "sql")),
        "; ".join(peers),
    )
    return f"| {' | '.join(columns)} |"


def run(url: str, folder: Path, options: argparse.Namespace) -> None:
    source, small = Input(url, "bench", folder), Input(url, "bench_small", folder, is_timed=False)
    with loaded(small, "fleet", 5000):
        for shape in options.shapes:
            for size in options.sizes if shape in SIMULATED else [0]:
                with loaded(source, shape, size) as n_fixes:
                    print(f"\n### {shape}, {n_fixes:,} fixes\n")
                    print("| Operation | CLI | Python | SQL | Peers (peer / ours) |\n|---|---|---|---|---|")
                    for name in options.only:
                        print(row(name, source, small, n_fixes, options), flush=True)
