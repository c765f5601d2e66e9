"""Record one case. It prints the truth as JSON, and a transcript on standard error."""

from __future__ import annotations

import contextlib
import json
import shutil
import sys
from pathlib import Path

from lab.capturing import capturing
from lab.sandbox import CAPTURE, OUTPUT, Sandbox
from lab.services import CASES
from lab.truth import row_of


def main(path: str, keys: str, folder: str) -> None:
    case, sandbox = CASES[path], Sandbox(seed=path)
    sandbox.build(Path(keys), Path(folder))
    try:
        with contextlib.redirect_stdout(sys.stderr), capturing():
            observed = case.run(sandbox)
    finally:
        print(f"--- server's log\n{sandbox.server_log()}", file=sys.stderr)
    shutil.copyfile(CAPTURE, OUTPUT / path)
    print(json.dumps(row_of(case, observed, sandbox)))


if __name__ == "__main__":
    main(*sys.argv[1:])
