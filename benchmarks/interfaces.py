"""The tables of operations: by interface for the boats, and by shape for other inputs."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks import peers
from benchmarks.inputs import REAL, SIMULATED, Input, loaded
from benchmarks.measuring import TRAJSEG, Timing, measure, print_head, print_row, ratio, rounded, run_commands
from benchmarks.operations import OPERATIONS, Operation, Peer
from trajseg_db.operations.jobs.running import datasets_with_jobs, run_jobs

INTERFACES = ("CLI", "Python", "SQL")
BY_SHAPE = ("import", "train", "learned", "spd", "refresh")


class Contest(NamedTuple):
    ours: dict[str, Timing]
    commands: list[Timing]  # the peers that are set against our CLI
    libraries: list[Timing]  # and those set against our Python


def run_sql(source: Input, statements: Iterable[str]) -> None:
    """Jobs are run at once, as a warm worker would if it did not sleep between polls."""
    for statement in statements:
        source.sql(statement)
        if statement.startswith("CALL"):
            for dataset_id in datasets_with_jobs(source.db.connection):
                for job in run_jobs(source.db.connection, dataset_id):
                    if job.error:
                        raise RuntimeError(job.error)


def _contest(operation: Operation, source: Input, interfaces: Sequence[str], is_timed: bool) -> Contest:
    def prepare(statements: Iterable[str] = ()) -> None:
        for path in source.folder.glob("out.*"):
            path.unlink()
        peers.clear(source)
        run_sql(source, statements)
        if is_timed:
            source.settle()

    def run_cli() -> object:
        commands = ([TRAJSEG, *command.format(name=source.name).split()] for command in operation.cli)
        return run_commands(source.folder, *commands, TRAJSEG_DB=source.url)

    def run_peer(peer: Peer) -> object:
        return run_commands(source.folder, peer.run(source)) if peer.is_command else peer.run(source)

    run_sql(source, operation.set_up)
    ways = {
        "CLI": operation.cli and run_cli,
        "Python": operation.python and partial(operation.python, source),
        "SQL": operation.sql and partial(run_sql, source, operation.sql),
    }
    before = partial(prepare, operation.before)
    contest = Contest({name: Timing(name, ways[name], before) for name in interfaces if ways[name]}, [], [])
    for peer in operation.peers:
        if not peer.is_command or "CLI" in interfaces:
            peer.set_up(source)
            timing = Timing(peer.name, partial(run_peer, peer), prepare, partial(peer.check, source))
            (contest.commands if peer.is_command else contest.libraries).append(timing)
    return contest


def compete(name: str, source: Input, small: Input, interfaces: Sequence[str]) -> Contest:
    """A run on the small input comes first, to load code and to start the peers' worker processes."""
    in_reach = tuple(peer for peer in OPERATIONS[name].peers if source.n_fixes <= peer.limit)
    operation = replace(OPERATIONS[name], peers=in_reach)
    warm_up = _contest(operation, small, ["Python"], is_timed=False)
    for timing in (*warm_up.ours.values(), *warm_up.libraries):
        timing.take()
    ours, commands, libraries = contest = _contest(operation, source, interfaces, is_timed=True)
    measure(f"{name}, {source.n_fixes:,} fixes", *ours.values(), *commands, rivals=libraries)
    return contest


def _fastest(timings: Iterable[Timing]) -> Timing | None:
    return min(timings, key=lambda timing: timing.median, default=None)


def _peer_cell(timings: Iterable[Timing], ours: Timing | None) -> str:
    if not (peer := _fastest(timings)):
        return ""
    return f"{peer.name}: {peer}" + (f" ({ratio(peer, ours)})" if ours else "")


def _print_operation(operation: Operation, contest: Contest) -> None:
    ours, commands, libraries = contest
    megabytes = ours["CLI"].megabytes if "CLI" in ours else 0
    is_left_out = operation.peers and not commands and not libraries
    print_row(
        operation.title,
        *(ours.get(interface, "-") for interface in INTERFACES),
        rounded(megabytes) if megabytes else "",
        _peer_cell(commands, ours.get("CLI")),
        "not run at this size" if is_left_out else _peer_cell(libraries, ours.get("Python")),
    )


def print_operations(small: Input, size: int, names: Iterable[str]) -> None:
    with loaded(small, "bench", "fleet", size) as source:
        columns = ("Operation", *INTERFACES, "MB", "Peer of the CLI", "Fastest peer of Python")
        print_head(f"{source.n_fixes:,} fixes", *columns)
        for name in names:
            if source.n_fixes <= OPERATIONS[name].limit:
                _print_operation(OPERATIONS[name], compete(name, source, small, INTERFACES))


def _shape_cell(contest: Contest) -> str:
    ours, peer = contest.ours["Python"], _fastest(contest.libraries)
    return f"{ours} ({ratio(peer, ours)}{'†' * (len(peer.seconds) == 1)})" if peer else str(ours)


def print_shapes(small: Input, size: int, shapes: Iterable[str]) -> None:
    print_head("Other shapes", "Input", "Fixes", *(OPERATIONS[name].title for name in BY_SHAPE))
    for shape in shapes:
        if shape in REAL and not REAL[shape].exists():
            print(f"{shape} is left out, since there is no {REAL[shape]}. Set TRAJSEG_DATA.", file=sys.stderr)
            continue
        with loaded(small, "bench", shape, size) as source:
            cells = [_shape_cell(compete(name, source, small, ["Python"])) for name in BY_SHAPE]
            print_row(SIMULATED.get(shape, shape), f"{source.n_fixes:,}", *cells)
