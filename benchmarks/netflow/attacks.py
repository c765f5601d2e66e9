"""Export each public scan and flood with softflowd to `wirewren run`; compare it with `detect`.

An alert is told by its kind and its attacker, or by its victim if it is a flood of forged packets.
"""

import argparse
import gzip
import ipaddress
import sys
import tempfile
from pathlib import Path

from support.daemons import detected
from support.netflow import collected
from wirewren.daemon.shipping.recordings import Recording, public_recordings

_EXPORTS = {"v9": ["-v", "9"], "IPFIX": ["-v", "10"], "IPFIX biflows": ["-v", "10", "-b"]}
_WANTED_SHARE = 0.9


def findings(events: list[dict], capture: Recording) -> tuple[set[str], int]:
    """Return the alerts that name the true attacker, and how many others there are."""
    networks = capture.truth.attackers or capture.truth.victims
    end = "src_ip" if capture.truth.attackers else "dest_ip"
    named = {(event["alert"]["metadata"]["kind"][0], event[end]) for event in events}
    true = {
        f"{kind} {address}"
        for kind, address in named
        if any(ipaddress.ip_address(address) in network for network in networks)
    }
    return true, len(named) - len(true)


def scans_and_floods(true: set[str]) -> set[str]:
    """Flows hold no payload, so they cannot show what else an attacker did."""
    return {each for each in true if each.startswith(("scan", "flood"))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--only", default="", help="captures with this in their name")
    options = parser.parse_args()
    captures = [
        each
        for each in public_recordings(options.data)
        if each.name.startswith("attacks/") and each.truth.kinds[0] in ("scan", "flood")
        if options.only in each.name
    ]
    agreed, others, alerted = dict.fromkeys(_EXPORTS, 0), dict.fromkeys(_EXPORTS, 0), 0
    print("| Capture | Packets |", " | ".join(_EXPORTS), "|\n" + "|---" * (2 + len(_EXPORTS)) + "|")
    for capture in captures:
        with tempfile.TemporaryDirectory() as folder:
            (plain := Path(folder, "capture")).write_bytes(
                gzip.decompress(capture.path.read_bytes())
            )
            expected = scans_and_floods(findings(detected(plain, "packets"), capture)[0])
            alerted += bool(expected)
            cells = [capture.name, ", ".join(sorted(expected)) or "none"]
            for name, export in _EXPORTS.items():
                found, other = findings(collected(plain, Path(folder, name), *export)[0], capture)
                agreed[name] += found == expected
                others[name] += other
                cell = "the same" if found == expected else ", ".join(sorted(found)) or "none"
                cells.append(cell + f", and {other} more" * bool(other))
        print("|", " | ".join(cells), "|", flush=True)
    print(f"\nPackets give a scan or a flood in {alerted} of {len(captures)} captures.")
    for name, count in agreed.items():
        print(f"{name}: the same in {count}; {others[name]} alerts name other hosts.")
    sys.exit(min(agreed.values()) < _WANTED_SHARE * len(captures))


if __name__ == "__main__":
    main()
