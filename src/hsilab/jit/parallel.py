"""Parallel loops inside a kernel.

Work is split with `threads.map_on_threads`, unless it runs wholly inside one kernel in steps that
can be shorter than a millisecond, which use `parallel.loop`.

The helper threads here stay in compiled code and never take the GIL, so a loop starts within
microseconds.

How a loop runs
---------------
The threads talk through the *board*, one shared array of integers. The thread that calls a loop
is its *leader*. It writes the loop's function and arguments on the board, splits the items among
up to 256 *slots*, and marks each slot as offered. The leader and the helpers then claim slots and
run their items. The leader returns once the count of finished slots is complete.

Why this is free of races
-------------------------
1. The board holds one loop at a time. A leader takes it by atomically swapping the busy flag. A
   caller that finds it busy, as in a nested loop, runs all its items itself.
2. Each slot runs exactly once. A thread claims a slot by atomically swapping its offered flag to
   zero, and only one thread can get the 1 back.
3. A thread that has claimed a slot sees the right loop. The leader writes the loop before it
   offers any slot, and cannot return while a claimed slot is unfinished. So the loop, and its
   arguments on the leader's stack, stay in place until that thread is done.
4. A late helper does no harm. What it reads before a claim may belong to an earlier loop, but it
   only decides which slots the helper tries. After a claim, the helper reads the loop again.
5. The leader sees every result. Each thread adds to the finished count after its items, and the
   leader waits for that count. Every flag and count is written with release ordering and read with
   acquire ordering, so this and point 3 also hold on CPUs that reorder memory, such as Arm's.
6. A loop always ends. The leader tries every slot itself, so it waits only for slots that are
   already running. A helper that sleeps through a loop, or gets no core, costs only speed.
7. A helper is woken once for each sleep. It raises its asleep flag and then waits on its own lock.
   Only the leader that swaps the flag back to zero releases that lock.
8. An exception does not skip any of these steps. The first one is stored beside the arguments,
   the other items still run, and the leader raises it after it has freed the board.

The items themselves must be independent: no item may write what another reads or writes.
"""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from numba import types
from numba.extending import intrinsic

from hsilab.jit import atomics, numba_internals
from hsilab.jit.compiling import inlined, kernel
from hsilab.jit.threads import before_mapping, most_threads, thread_count
from hsilab.typing import Array

Workers = tuple[Array, int]
"""The board, and the number of threads that may take part in a loop."""

# A row of the board is 128 bytes long, so that threads on different rows share no cache line.
_ROW_LENGTH = 16
# Row i belongs to slot i and to helper i. The rows that describe the loop come after those.
_SLOTS = 256
_BUSY, _LOOP, _FINISHED, _ROW_COUNT = range(_SLOTS, _SLOTS + 4)
_OFFERED, _ASLEEP, _LOCK = range(3)  # These are the columns of a slot's row.
_FUNCTION, _FRAME, _ITEMS, _THREADS, _DISMISSED = range(
    5
)  # These are the columns of the loop's row.
_TRIES_BEFORE_SLEEP = 12_000  # They take less than a millisecond.
_TRIES_TO_DISMISS = 60

_started: dict[str, Array] = {}
if hasattr(os, "register_at_fork"):  # A forked process has none of its parent's helpers.
    os.register_at_fork(after_in_child=_started.clear)
    os.register_at_fork(after_in_child=before_mapping.clear)


def workers() -> Workers:
    """Return what a kernel passes to its loops. The first call starts the helpers."""
    if not _started:
        _start_helpers()
    return _started["board"], min(thread_count(), _SLOTS)


def alone() -> Workers:
    """Return workers with which a loop runs on the calling thread only."""
    return workers()[0], 1


def loop(function: Callable[..., None]) -> Callable[[Workers, int, Any], None]:
    """Turn `function(item, *arguments)` into a loop that kernels call as `(workers, items, args)`.

    The loop calls the function for each item in `range(items)`, and raises its first exception.
    An item usually goes to the same thread each time, whose cache still holds that item's data.
    """
    body = inlined(function)

    @intrinsic  # A compiled function here would make Numba compile the whole body once more.
    def call(typing: Any, workers: Any, items: Any, arguments: Any) -> Any:
        emit = numba_internals.parallel_loop(typing, _lead, body, workers, arguments)
        return types.void(workers, types.intp, arguments), emit

    return cast(Callable[[Workers, int, Any], None], call)


@inlined
def even_part(count: int, item: int, items: int) -> tuple[int, int]:
    """Split `range(count)` into `items` even parts, and return the start and stop of one."""
    return count * item // items, count * (item + 1) // items


def _start_helpers() -> None:
    board = np.zeros((_ROW_COUNT, _ROW_LENGTH), np.int64)
    _help(board, 0)  # This compiles the kernel on the caller's thread, where an error is seen.
    if _started.setdefault("board", board) is board:  # Another thread may have come first.
        before_mapping[:] = [partial(_dismiss, board, min(most_threads(), _SLOTS))]
        for member in range(1, min(most_threads(), _SLOTS)):
            name = f"hsilab-loop-{member}"
            threading.Thread(target=_help, name=name, args=(board, member), daemon=True).start()


@kernel
def _lead(workers: Workers, items: int, function: int, frame: int) -> None:
    """Run one loop as its leader, which is member 0."""
    board, threads = workers
    if min(threads, items) < 2 or atomics.exchange(board, _BUSY, 0, 1):
        for item in range(items):
            atomics.call(function, frame, item)
        return
    board[_LOOP, _FUNCTION], board[_LOOP, _FRAME], board[_FINISHED, 0] = function, frame, 0
    atomics.write(board, _LOOP, _ITEMS, items)  # A late helper may be reading these two.
    atomics.write(board, _LOOP, _THREADS, threads)
    atomics.write(board, _LOOP, _DISMISSED, 0)
    slots, tries = min(items, _SLOTS), 0
    for slot in range(slots):
        atomics.write(board, slot, _OFFERED, 1)
    for member in range(1, min(threads, slots)):
        if atomics.read(board, member, _ASLEEP) and atomics.exchange(board, member, _ASLEEP, 0):
            atomics.release(board[member, _LOCK])
    _claim_slots(board, 0, threads, slots, True)
    while atomics.read(board, _FINISHED, 0) < slots:
        atomics.pause(tries)
        tries += 1
    atomics.write(board, _BUSY, 0, 0)


@kernel
def _dismiss(board: Array, members: int) -> None:
    """Send the idle helpers to sleep, and wait briefly for that.

    While they wait for a loop, their cores look busy. A thread of the pool that is woken then is
    often put on its caller's core, and the two run at half speed.
    """
    atomics.write(board, _LOOP, _DISMISSED, 1)
    tries = 0
    for member in range(1, members):
        while tries < _TRIES_TO_DISMISS and not atomics.read(board, member, _ASLEEP):
            atomics.pause(tries)
            tries += 1


@kernel
def _help(board: Array, member: int) -> None:
    """Help with every loop for the rest of the process. Member 0 returns at once."""
    lock, tries = atomics.new_lock(), 0
    board[member, _LOCK] = lock
    atomics.acquire(lock)  # The next acquire will then block until a leader releases the lock.
    while member:
        is_offered = atomics.read(board, member, _OFFERED)
        threads = atomics.read(board, _LOOP, _THREADS) if is_offered else 0
        if member < threads:
            slots = min(atomics.read(board, _LOOP, _ITEMS), _SLOTS)
            _claim_slots(board, member, threads, slots, slots > threads)
            tries = 0
        elif tries > _TRIES_BEFORE_SLEEP or atomics.read(board, _LOOP, _DISMISSED):
            atomics.write(board, member, _ASLEEP, 1)
            atomics.acquire(lock)
            tries = 0
        atomics.pause(tries)
        tries += 1


@inlined
def _claim_slots(board: Array, member: int, threads: int, slots: int, steals: bool) -> None:
    """Claim and run a member's own slots. If it `steals`, then try all slots, last to first."""
    own = (slots - member + threads - 1) // threads
    for turn in range(own + slots * steals):
        slot = member + turn * threads if turn < own else slots - 1 - (turn - own)
        if atomics.read(board, slot, _OFFERED) and atomics.exchange(board, slot, _OFFERED, 0):
            _run_slot(board, slot)
            atomics.add(board, _FINISHED, 0, 1)


@inlined
def _run_slot(board: Array, slot: int) -> None:
    """Run the items of a claimed slot.

    A member's slots get neighbouring items, so that cores do not prefetch each other's data.
    """
    items, threads = board[_LOOP, _ITEMS], board[_LOOP, _THREADS]
    slots, (turn, member) = min(items, _SLOTS), divmod(slot, threads)
    place = member * (slots // threads) + min(member, slots % threads) + turn
    start, stop = even_part(items, place, slots)
    for item in range(start, stop):
        atomics.call(board[_LOOP, _FUNCTION], board[_LOOP, _FRAME], item)
