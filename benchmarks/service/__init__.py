"""Trials of the daemon on a real broker. Run each as `python -m benchmarks.service.NAME`.

They use the tests' harness, and need what `.ci/services` installs. `speed` and `soak` also need
root and tcpreplay: they replay on a cable between two network namespaces with no route out.
`outage` needs root, to capture on loopback. `state` needs only the broker.
"""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))
