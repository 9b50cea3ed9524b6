"""Loops inside a kernel whose phases are too short to spread from Python.

Every thread runs the whole loop. In each phase it `claim`s what items it can, starting from its
own, marks each as `finish`ed, and then `wait`s for the rest. No thread is waited for until it has
claimed an item, so the loop ends however few of them the pool can spare.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hsilab.compiling import inlined
from hsilab.cube import Array
from hsilab.strides import item_pointer
from hsilab.threads import spread, thread_count

_LINE = 16
"""Counters lie so far apart that no two share a cache line."""
_YIELD = "SwitchToThread" if os.name == "nt" else "sched_yield"


def together(loop: Callable[[Array, int], None], items: int) -> None:
    """Run `loop(board, first_item)` on as many threads as help."""
    board, threads = np.zeros((items + 1, _LINE), np.int64), min(items, thread_count())
    spread(lambda thread: loop(board, thread * items // threads), range(threads))


@inlined
def claim(board: Array, item: int, phase: int) -> bool:
    """Whether this thread is to do the item. Phases count from 0."""
    return bool(_read(board, item + 1) == phase and _raise_to(board, item + 1, phase + 1) == phase)


@inlined
def finish(board: Array) -> None:
    _add(board, 0, 1)


@inlined
def wait(board: Array, phase: int) -> None:
    tries = 0
    while _read(board, 0) < (phase + 1) * (len(board) - 1):
        tries += 1
        if tries > 2000:  # the thread that we wait for may need this core
            _yield_core()


def _counter(context: Any, builder: Any, kind: Any, args: Any) -> Any:
    return item_pointer(context, builder, kind, args[0], args[1], args[1].type(0))


@intrinsic
def _read(_: Any, board: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load_atomic(_counter(context, builder, board, args), "acquire", align=8)

    return types.int64(board, types.intp), emit


def _atomic(operation: str) -> Any:
    """An intrinsic that changes a counter, and returns what it held."""

    def define(_: Any, board: Any, row: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
            counter = _counter(context, builder, board, args)
            return builder.atomic_rmw(operation, counter, args[2], "acq_rel")

        return types.int64(board, types.intp, types.int64), emit

    return intrinsic(define)


_add, _raise_to = _atomic("add"), _atomic("max")


@intrinsic
def _yield_core(_: Any) -> Any:
    def emit(context: Any, builder: Any, *_: Any) -> None:
        signature = ir.FunctionType(ir.IntType(32), [])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, _YIELD), [])

    return types.void(), emit
