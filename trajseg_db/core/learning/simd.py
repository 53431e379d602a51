"""Look-ups in a small table for many fixes at once, which the compiler does not find by itself.

Each function has a plain loop that says what it does. Where the processor has AVX2, a loop of register
shuffles first does all but the last few elements. Arrays must be contiguous.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from trajseg_db.core.arrays import Bytes, Shorts, Singles
from trajseg_db.core.compiling import inlined_kernel

FEW, MANY, EDGES = 16, 64, 31


@inlined_kernel
def add_entries(table: Shorts, index: Bytes, totals: Shorts) -> None:
    """`totals += table[index]`, stopping at the limits of int16. The table has FEW or MANY entries."""
    done = _add_few(table, index, totals) if len(table) == FEW else _add_many(table, index, totals)
    for i in range(np.uint64(done), np.uint64(len(totals))):
        totals[i] = max(-32768, min(32767, totals[i] + table[index[i]]))


@inlined_kernel
def count_below(edges: Singles, values: Singles, counts: Bytes) -> None:
    """How many of the EDGES ascending edges lie below each value. None lies below NaN."""
    for i in range(np.uint64(_count_most(edges, values, counts)), np.uint64(len(counts))):
        count = np.int32(0)
        for e in range(EDGES):
            count = np.int32(count + (values[i] > edges[e]))
        counts[i] = count


def _every_lane(like: Any, value: int) -> Any:
    return like.type([value] * like.type.count)


def _look_up(builder: Any, entries: list[Any], index: Any) -> Any:
    """Picking lane by lane from a register is a pattern that LLVM turns into one shuffle.

    Parts of half as many entries as there are lanes suit AVX2 and AVX-512 alike.
    """
    lanes, size, number = index.type.count, index.type.count // 2, ir.IntType(32)
    within, found = builder.and_(index, _every_lane(index, size - 1)), None
    for first in range(0, len(entries), size):
        part, picked = (ir.VectorType(entries[0].type, count)(None) for count in (size, lanes))
        for lane, entry in enumerate(entries[first : first + size]):
            part = builder.insert_element(part, entry, number(lane))
        for lane in range(lanes):
            entry = builder.extract_element(part, builder.extract_element(within, number(lane)))
            picked = builder.insert_element(picked, entry, number(lane))
        is_reached = builder.icmp_unsigned(">=", index, _every_lane(index, first))
        found = builder.select(is_reached, picked, found) if first else picked
    return found


def _in_lanes(lanes: int, n_entries: int, step: Callable[[Any, list[Any], Any, Any], Any]) -> Any:
    """A function of a table, inputs and outputs that returns how many of the outputs it did.

    `step` makes a vector of outputs from the table's entries, a vector of inputs, and the outputs so far.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table, inputs, outputs = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        number = outputs.nitems.type
        if "+avx2" not in context.codegen().magic_tuple()[2]:
            return number(0)
        entries = [builder.load(builder.gep(table.data, [number(e)])) for e in range(n_entries)]
        done = builder.and_(outputs.nitems, number(-lanes))
        with cgutils.for_range_slice(builder, number(0), done, number(lanes)) as (i, _):
            source, target = (
                builder.bitcast(builder.gep(data, [i]), ir.VectorType(data.type.pointee, lanes).as_pointer())
                for data in (inputs.data, outputs.data)
            )
            made = step(builder, entries, builder.load(source, align=1), builder.load(target, align=1))
            builder.store(made, target, align=1)
        return done

    def typed(_context: Any, table: Any, inputs: Any, outputs: Any) -> Any:
        is_contiguous = all(array.layout == "C" for array in (table, inputs, outputs))
        return (types.intp(table, inputs, outputs), generate) if is_contiguous else None

    return intrinsic(typed)


def _add_step(builder: Any, table: list[Any], index: Any, totals: Any) -> Any:
    kind = ir.FunctionType(totals.type, [totals.type] * 2)
    add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sadd.sat.v{totals.type.count}i16")  # type: ignore[no-untyped-call]
    return builder.call(add, [totals, _look_up(builder, table, builder.zext(index, totals.type))])


def _count_step(builder: Any, edges: list[Any], values: Any, counts: Any) -> Any:
    """A binary search, which finds one bit of the count at a time."""
    found = ir.VectorType(ir.IntType(32), values.type.count)(None)
    for bit in (16, 8, 4, 2, 1):
        is_above = builder.fcmp_ordered(">", values, _look_up(builder, edges[bit - 1 :: 2 * bit], found))
        found = builder.add(builder.add(found, found), builder.zext(is_above, found.type))
    return builder.trunc(found, counts.type)


_add_few, _add_many = _in_lanes(32, FEW, _add_step), _in_lanes(32, MANY, _add_step)
_count_most = _in_lanes(16, EDGES, _count_step)
