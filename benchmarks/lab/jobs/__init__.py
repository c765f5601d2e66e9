"""The jobs, by name. Each module named here has a function `jobs`."""

from importlib import import_module

from lab.job import Job

_FAMILIES = "scans guessing floods covert neighbours sessions web monitoring lookups transfers"
JOBS: dict[str, Job] = {
    job.name: job
    for family in _FAMILIES.split()
    for job in import_module(f"lab.jobs.{family}").jobs()
}
