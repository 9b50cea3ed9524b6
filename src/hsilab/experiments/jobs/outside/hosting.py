"""hsilab's side of a method that runs in a process of its own. `guest.py` is the other side."""

import json
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from hsilab.errors import InputError
from hsilab.experiments.jobs.job import Job
from hsilab.experiments.jobs.outside import environments, guest, source
from hsilab.experiments.measuring.gpus import Gpu
from hsilab.typing import Array

_SECONDS_TO_EXIT = 10


class Host:
    """Starts a job's method in its environment, where it sees only `gpu`, and calls it there.

    One process serves any number of jobs, until the method fails.
    """

    def __init__(self, job: Job, gpu: Gpu | None) -> None:
        self.python, variables = environments.interpreter(job.setup)
        # A method must not compute on a GPU that is not metered, or that is not its own.
        variables["CUDA_VISIBLE_DEVICES"] = gpu.visible_as if gpu else ""
        self._name = job.algorithm
        self._process = subprocess.Popen(
            [self.python, guest.__file__, job.algorithm],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=variables,
            text=True,
            errors="replace",
        )
        found = self._ask("load")
        self.arguments = {name: source.parameter(name, r) for name, r in found["required"].items()}
        self.arguments |= source.any_keywords() if found["takes_any"] else {}
        self.python_version: str = found["python"]
        self.package_folders: list[str] = found["package_folders"]

    @property
    def is_running(self) -> bool:
        return self._process.poll() is None

    def first_call(self, cube: Array, params: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        """Return the method's result, and what `Guest.first_call` says about the call."""
        arrays = {key: value for key, value in params.items() if isinstance(value, np.ndarray)}
        others = {key: value for key, value in params.items() if key not in arrays}
        with tempfile.TemporaryDirectory() as folder:
            given, output = str(Path(folder, "given.npz")), str(Path(folder, "result.npz"))
            np.savez(given, cube, allow_pickle=False, **arrays)
            facts = self._ask("first_call", given, others, output)
            with np.load(output) as file:
                result = dict(file)
        return result.get(guest.WHOLE_RESULT, result), facts

    def time_again(self) -> float:
        """Repeat the last call, and return its seconds."""
        return float(self._ask("time_again"))

    def keep_busy(self, seconds: float) -> float:
        """Repeat the last call for `seconds`, and return the mean time of a call."""
        return float(self._ask("keep_busy", seconds))

    def close(self) -> None:
        try:
            self._process.communicate(timeout=_SECONDS_TO_EXIT)  # Closing its input ends it.
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _ask(self, action: str, *arguments: Any) -> Any:
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):  # The process has died, which is reported below.
            print(json.dumps([action, arguments]), file=self._process.stdin, flush=True)
        lines = (line for line in self._process.stdout if line.startswith(guest.REPLY))
        reply = json.loads(next(lines, "{}").removeprefix(guest.REPLY))
        if "value" in reply:
            return reply["value"]
        self.close()  # After an error on a GPU, every later call in that process would fail too.
        reason = reply.get("error", f"its process died with exit code {self._process.returncode}.")
        raise InputError(f"{self._name} failed in {self.python}: {reason}")
