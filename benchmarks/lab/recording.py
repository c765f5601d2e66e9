"""Run cases or jobs side by side, each in its own sandbox."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from lab.keys import make_keys
from lab.sandbox import FOLDER
from lab.truth import Row, add_truth

_UNSHARE = "nice unshare --net --mount --uts --ipc --pid --mount-proc --fork --kill-child".split()
# Nothing is inherited: a proxy or an SSH agent of the caller's must not be used.
_ENVIRONMENT = {
    "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
    "HOME": str(FOLDER),
    "LANG": "C.UTF-8",
    "TERM": "xterm",
    "PYTHONPATH": str(Path(__file__).resolve().parent.parent),
}


def record(worker: str, paths: list[str], folder: Path, jobs: int, summary: str) -> int:
    """Run the module `worker` for each path, and return how many failed.

    `summary` is what to print of each recording, with columns of its truth in braces.
    """
    failures = 0
    with tempfile.TemporaryDirectory() as keys, ThreadPoolExecutor(jobs) as pool:
        make_keys(Path(keys))
        runs = {pool.submit(_record_one, worker, p, keys, folder.resolve()): p for p in paths}
        try:
            for run in as_completed(runs):
                path = runs[run]
                if row := run.result():
                    add_truth(folder, row)
                    print(f"{path}: {summary.format(**row)}")
                else:
                    failures += 1
                    print(f"{path}: FAILED, see {(folder / path).with_suffix('.log')}")
        finally:
            pool.shutdown(cancel_futures=True)  # or Ctrl-C would wait for every case
    return failures


def _record_one(worker: str, path: str, keys: str, folder: Path) -> Row | None:
    log = (folder / path).with_suffix(".log")
    log.parent.mkdir(parents=True, exist_ok=True)
    command = [*_UNSHARE, sys.executable, "-m", worker, path, keys, str(folder)]
    with log.open("w") as transcript:
        done = subprocess.run(
            command,
            env=_ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=transcript,
        )
    return None if done.returncode else json.loads(done.stdout)
