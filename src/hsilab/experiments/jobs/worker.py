"""Running the jobs of a batch in a process of their own, which is replaced if a job breaks it."""

import json
import multiprocessing
import os
import shlex
import traceback
from collections import deque
from contextlib import closing, suppress
from dataclasses import replace
from multiprocessing.connection import Connection

from hsilab.errors import HsilabError, InputError
from hsilab.experiments.jobs.batches import Batch, Task
from hsilab.experiments.jobs.job import THREAD_VARIABLES
from hsilab.io import atomic


def run(batch: Batch, cores: int) -> None:
    """Run the jobs that are not up to date, and write the batch's receipt."""
    asked = batch.tasks[0].job.threads
    threads = cores if asked == "all" or batch.kind == "compile" else int(asked)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    pending = deque(task for task in batch.tasks if not task.is_done())
    failures: dict[str, str] = {}
    while pending:
        failures |= _run_until_broken(pending, threads, batch.kind == "compile")
    atomic.write_text(batch.receipt, json.dumps(failures))


def _run_until_broken(pending: deque[Task], threads: int, compile_only: bool) -> dict[str, str]:
    """Take tasks off `pending` as a new process ends them. Return why the failed ones failed."""
    context = multiprocessing.get_context("spawn")
    outcomes, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(list(pending), threads, compile_only, sender))
    process.start()
    sender.close()
    failures, is_sound = {}, True
    while pending and is_sound:
        try:
            reason, is_sound = outcomes.recv()
        except EOFError:
            process.join()
            reason = f"Its process died with exit code {process.exitcode}. Did memory run out?"
            is_sound = False
        name = pending.popleft().job.name
        if reason and not compile_only:
            failures[name] = reason
    process.join()
    return failures


def _work(tasks: list[Task], threads: int, compile_only: bool, outcomes: Connection) -> None:
    """For each task, send why it failed, or None, and whether this process can go on."""
    from hsilab.experiments.jobs import runner  # NumPy must load after the threads are set.

    with closing(runner.Session()) as session:
        for task in tasks:
            job = replace(task.job, threads=threads)
            try:
                if compile_only:
                    with suppress(HsilabError):  # The job itself will report it.
                        session.compile(job)
                else:
                    words = job.command(task.budget, task.metered)
                    print(f"hsilab run {shlex.join(words)} -o {task.job.record}", flush=True)
                    session.run(
                        job,
                        task.job.record,
                        task.budget,
                        metered=task.metered,
                        skip_missing=True,
                        fingerprint=task.fingerprint(),
                    )
                outcomes.send((None, True))
            except InputError as error:
                print(error, flush=True)
                outcomes.send((str(error), True))
            except Exception as error:
                # After an error on a GPU, for one, every later call in this process would fail too.
                traceback.print_exc()
                outcomes.send((f"{type(error).__name__}: {error}", False))
                return
