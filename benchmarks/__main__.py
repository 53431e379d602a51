"""Time every operation through the CLI, Python and SQL, beside its peers, on one database. Linux only.

    python -m benchmarks [--sizes 10000 1000000 10000000] [--shapes fleet ...] [--only spd ...] [--db URL]

Without --db it uses an embedded server of its own. The CLI and ogr2ogr include process start; Python, SQL and
the other peers are timed in a process that has done the same on a small input. "peer / ours" sets like
against like: commands against the CLI, and libraries against Python.
"""

import argparse
import os
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from benchmarks import cells
from benchmarks.inputs import REAL, SIMULATED, Input, write_csv
from benchmarks.measuring import TRAJSEG, Measured, another_process, elsewhere, time_commands
from benchmarks.operations import DROP, OPERATIONS
from trajseg_db.db import embedded

PREPARER = another_process()


@contextmanager
def database(url: str | None, folder: Path) -> Iterator[str]:
    if url:
        yield url
        return
    os.environ["TRAJSEG_HOME"] = str(folder / "home")
    try:
        yield embedded.url()
    finally:
        embedded.stop()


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
        if interface in options.interfaces and getattr(operation, interface):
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--db", metavar="URL", help="a scratch database")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--shapes", nargs="+", choices=SIMULATED + REAL, default=SIMULATED + REAL)
    parser.add_argument(
        "--only", nargs="+", choices=OPERATIONS, default=list(OPERATIONS), metavar="OPERATION"
    )
    parser.add_argument("--interfaces", nargs="+", default=["cli", "python", "sql", "peers"])
    parser.add_argument("--repeats", type=int, default=1, help="and keep the fastest")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, database(options.db, Path(folder)) as url:
        source, small = (
            Input(url, "bench", Path(folder)),
            Input(url, "bench_small", Path(folder), is_timed=False),
        )
        with loaded(small, "fleet", 5000):
            for shape in options.shapes:
                for size in options.sizes if shape in SIMULATED else [0]:
                    with loaded(source, shape, size) as n_fixes:
                        print(f"\n### {shape}, {n_fixes:,} fixes\n")
                        print(
                            "| Operation | CLI | Python | SQL | Peers (peer / ours) |\n|---|---|---|---|---|"
                        )
                        for name in options.only:
                            if n_fixes <= OPERATIONS[name].limit:
                                print(row(name, source, small, n_fixes, options), flush=True)


if __name__ == "__main__":
    main()
