"""Running tasks on Apache Spark, which schedules them and runs again those that it loses."""

from __future__ import annotations

import contextlib
import importlib.metadata
import os
import re
import shutil
import socket
import sys
import threading
import warnings
import zipimport
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wirewren.feature_extraction.errors import InputError
from wirewren.models.parallel.shelf import Shelf
from wirewren.models.parallel.workers import Result, Task, Workers

CONNECT_SECONDS = 5
EXECUTOR_SECONDS = 180  # for the first task to end
_TASKS_PER_CORE = 4  # where their lengths differ
_REDUCED_DIRECTLY = 32  # results; more are first combined on the executors
_DEFAULTS = {  # `spark-submit --conf` and spark-defaults.conf override them
    "spark.log.level": "ERROR",
    "spark.ui.enabled": "false",  # it has no login
}
_MASTERS = r"(local(-cluster)?(\[.+\])?|yarn|spark://.+|k8s://.+)"


class SparkWorkers(Workers):
    def __init__(self, context: Any, shelf: Shelf) -> None:
        self.context, self.shelf = context, shelf

    @property
    def least_shards(self) -> int:  # type: ignore[override]
        return max(int(self.context.defaultParallelism), 2)

    def map(self, work: Callable[[Task], Result], tasks: Iterable[Task]) -> Iterator[Result]:
        with _job_failures():
            results = self._spread(work, list(tasks), _TASKS_PER_CORE).collect()
        return map(_or_raise, results)

    def reduce(
        self,
        work: Callable[[Task], Result],
        tasks: Sequence[Task],
        combine: Callable[[Result, Result], Result],
    ) -> Result:
        results, combining = self._spread(work, tasks, 1), partial(_combined, combine)
        reduce = (
            results.treeReduce if results.getNumPartitions() > _REDUCED_DIRECTLY else results.reduce
        )
        with _job_failures():
            total: Result | InputError = reduce(combining)
        return _or_raise(total)

    def _spread(self, work: Callable[[Task], Result], tasks: Sequence[Task], per_core: int) -> Any:
        slices = max(min(len(tasks), per_core * self.least_shards), 1)
        return self.context.parallelize(tasks, slices).map(partial(_attempt, work))


@contextlib.contextmanager
def spark_workers(master: str, shelf: Shelf, inputs: Sequence[Path] = ()) -> Iterator[SparkWorkers]:
    """Start Spark, and make sure that an executor can reach the shelf and the inputs."""
    context = _start(master)
    try:
        _try_executor(context, master, [*map(Path.absolute, inputs)], shelf)
        yield SparkWorkers(context, shelf)
    finally:
        context.stop()


def _start(master: str) -> Any:
    warnings.filterwarnings("ignore", "PySpark .* pandas")  # which is not used
    try:
        from pyspark import SparkConf, SparkContext
    except ImportError:
        raise InputError(
            "--spark needs the `spark` extra: in a clone of wirewren, run "
            "`uv sync --extra spark` or `pip install '.[spark]'`"
        ) from None
    home = os.environ.get("JAVA_HOME")
    need_java = "install Java 17 or 21, and put it on the PATH or name its folder in JAVA_HOME"
    if not shutil.which(Path(home, "bin/java") if home else "java"):
        where = f"JAVA_HOME ({home}) holds no Java" if home else "there is no Java"
        raise InputError(f"--spark: {where}; {need_java}")
    _check_master(master)
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if master.startswith("local"):
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # Spark's ports have no login
    try:
        SparkContext._ensure_initialized()  # only then does a SparkConf hold the user's settings
    except RuntimeError:
        raise InputError(f"--spark: Java did not start Spark; {need_java}") from None
    settings = SparkConf().setMaster(master).set("spark.ui.showConsoleProgress", "false")
    if settings.get("spark.app.name") == "pyspark-shell":
        settings.setAppName("wirewren train")
    for key, value in _DEFAULTS.items():
        settings.setIfMissing(key, value)
    try:
        return SparkContext(conf=settings)
    except Exception as error:
        raise _no_master(master, error) from None


def _no_master(master: str, error: Exception) -> InputError:
    return InputError(
        f"--spark {master}: the master does not answer as Spark's should ({_cause(error)}); give "
        "the address that it shows on its own web page, and use its version of pyspark"
    )


def _check_master(master: str) -> None:
    """Spark itself would try a dead master for a minute, and end in a Java stack trace."""
    expected = "give local[N], spark://HOST:PORT, yarn or k8s://URL"
    if not re.fullmatch(_MASTERS, master):
        raise InputError(f"--spark {master}: not a Spark master; {expected}")
    if not master.startswith("spark://"):
        return
    for address in master.removeprefix("spark://").split(","):
        try:
            parts = urlsplit(f"//{address}")
            if not (parts.hostname and parts.port):
                raise ValueError
            socket.create_connection((parts.hostname, parts.port), CONNECT_SECONDS).close()
        except ValueError:
            raise InputError(f"--spark {master}: no host and port; {expected}") from None
        except OSError as error:
            cause = error.strerror or "no answer"
        else:
            return
    raise InputError(
        f"--spark {master}: the master does not answer ({cause}); start it or correct the "
        "address, or leave out --spark to train on this machine"
    )


def _try_executor(context: Any, master: str, inputs: list[Path], shelf: Shelf) -> None:
    folder = shelf.folder

    def look(_: int) -> tuple[str, list[Path], bool]:
        """It uses nothing of ours, since wirewren may be missing there."""
        found = importlib.metadata.distributions(name="wirewren")
        unreadable = [path for path in inputs if not os.access(path, os.R_OK)]
        can_write = folder is None or os.access(folder, os.W_OK)
        return next((each.version for each in found), "none"), unreadable, can_write

    timer = threading.Timer(EXECUTOR_SECONDS, context.cancelAllJobs)
    timer.start()
    try:
        ((version, unreadable, can_write),) = context.parallelize([0], 1).map(look).collect()
    except Exception as error:
        if context._jsc.sc().isStopped():
            raise _no_master(master, error) from None
        cause = f"none in {EXECUTOR_SECONDS} s" if timer.finished.is_set() else _cause(error)
        raise InputError(
            f"--spark {master}: no executor ran a task ({cause}); check that workers have free "
            "cores and memory, can reach this machine, and have the Python in PYSPARK_PYTHON"
        ) from None
    finally:
        timer.cancel()
    if version != (ours := importlib.metadata.version("wirewren")):
        raise InputError(
            f"--spark {master}: the executors' wirewren is {version}, and this one {ours}; "
            "install the same there, and name its Python in PYSPARK_PYTHON"
        )
    if unreadable:
        raise InputError(
            f"{unreadable[0]}: the executors cannot read it; mount it at this path on every worker"
        )
    if folder and not can_write:
        raise InputError(
            f"{folder.parent}: the executors cannot write here; give --scratch a folder that is "
            "mounted at the same path on every worker, and that their user or group may write to"
        )


def _attempt(work: Callable[[Task], Result], task: Task) -> Result | InputError:
    """A fault in the input comes back as a value, or Spark would retry and bury it in a trace."""
    # Before each task PySpark has every importer of its zip files read the whole index again,
    # which would take longer than a round of counting.
    for path, finder in list(sys.path_importer_cache.items()):
        if isinstance(finder, zipimport.zipimporter):
            sys.path_importer_cache.pop(path)
    try:
        return work(task)
    except InputError as error:
        return error


def _combined(
    combine: Callable[[Result, Result], Result],
    one: Result | InputError,
    other: Result | InputError,
) -> Result | InputError:
    if isinstance(one, InputError):
        return one
    return other if isinstance(other, InputError) else combine(one, other)


def _or_raise(result: Result | InputError) -> Result:
    if isinstance(result, InputError):
        raise result
    return result


@contextlib.contextmanager
def _job_failures() -> Iterator[None]:
    from py4j.protocol import Py4JError

    try:
        yield
    except Py4JError as error:
        raise InputError(f"Spark gave up: {_cause(error)}; see the executors' logs") from None


def _cause(error: Exception) -> str:
    """The last line of a trace that names an error."""
    named = re.findall(r"^(?:: |Caused by: )?[\w.]*(?:Error|Exception): (.+)", str(error), re.M)
    return str(named[-1] if named else error).partition("\n")[0].strip()
