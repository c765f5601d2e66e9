"""Record one job. It prints the truth as JSON, and a transcript on standard error."""

from __future__ import annotations

import contextlib
import json
import shutil
import subprocess
import sys
from pathlib import Path

from lab.capturing import WHOLE, capturing
from lab.job import LIMIT_SECONDS
from lab.jobs import JOBS
from lab.sandbox import CAPTURE, FOLDER, OUTPUT
from lab.site import Site


def main(path: str, keys: str, folder: str) -> None:
    job = JOBS[path.rpartition("-")[0]]
    site = Site(path, job.may_be_outside, job.may_use_ipv6)
    site.build(Path(keys), Path(folder))
    try:
        with contextlib.redirect_stdout(sys.stderr):
            plan = job.prepare(site)
        snap_length = 96 if site.chance(0.15) else 600 if plan.is_bulky else WHOLE
        with capturing(snap_length, is_immediate=False):
            output = _run(site, plan.command)
        print(f"$ {plan.command}\n{output}", file=sys.stderr)
    finally:
        print(f"--- server's log\n{site.server_log()}", file=sys.stderr)
    row = {
        "path": path,
        "job": job.name,
        "kinds": job.kinds,
        "attacker_ips": plan.attackers or site.client_address,
        "victim_ips": ",".join(plan.victims),
        "login_succeeded": plan.outcome(output),
        "tier": "core",
        "command": " ".join(plan.command.split()),
    }
    shutil.copyfile(CAPTURE, OUTPUT / path)
    print(json.dumps(row))


def _run(site: Site, command: str) -> str:
    script = f"RANDOM={site.random.randrange(32768)}; {command}"
    words = site.on_client(["timeout", "-k", "2", str(LIMIT_SECONDS), "bash", "-c", script])
    transcript = FOLDER / "client.log"  # a pipe would be held open by what stays behind
    with transcript.open("wb") as log:
        subprocess.run(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    return transcript.read_text(errors="replace")


if __name__ == "__main__":
    main(*sys.argv[1:])
