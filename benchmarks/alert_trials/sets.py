"""What each labelled set asks of the alerts, and the tally of one detector's answers."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from alert_trials.judging import brief, is_among, is_right, naming, serious
from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.detection.site import within
from wirewren.daemon.shipping.recordings import Recording
from wirewren.feature_extraction.schema import SECOND, Records, address_text

ALERTS_A_DAY = 10
_WEEK_LONG = 5  # days
_HOUR = 3600 * SECOND


class Tally:
    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)
        self.faults: list[str] = []

    @property
    def errors(self) -> int:
        """Missed core attacks, and ordinary recordings or clean hosts' alerts that are wrong."""
        judged = (own for name, own in self.counts.items() if "hard attacks" not in name)
        return sum(own["of"] - own["right"] + own["serious"] + own["false"] for own in judged)

    def add(self, recording: Recording, records: Records, alerts: Sequence[Alert]) -> None:
        part, truth = recording.name.partition("/")[0], recording.truth
        if truth:
            is_met = is_right(alerts, truth)
            if part == "flow-logs":
                own = serious(naming(alerts, truth))
                is_met = any(is_among(alert.connection.victim, truth.victims) for alert in own)
                is_met &= len(alerts) <= ALERTS_A_DAY * max(recording.days, 1)
            self.mark(f"{part}, {'core' if recording.is_core else 'hard'} attacks", is_met)
        elif part == "benign":
            is_met = not alerts
            self.counts[part].update(false=len(alerts), connections=int(records["final"].sum()))
        elif part != "flow-logs":
            is_met = is_right(alerts, None)
            self.mark(f"{part}, ordinary", is_met)
            self.counts[f"{part}, ordinary"]["of severity 3"] += len(alerts) - len(serious(alerts))
        if not truth and (part == "flow-logs" or recording.days > _WEEK_LONG):
            is_met = not (recording.is_clean and self._add_clean(recording, records, alerts))
        if not is_met:
            self.faults.append(
                f"{recording.name}{'' if recording.is_core else ' (hard)'}: {brief(alerts)}"
            )

    def mark(self, name: str, is_met: bool) -> None:
        self.counts[name].update(right=int(is_met), of=1)

    def report(self) -> None:
        for line in self.faults:
            print(f"  {line}")
        for name, own in sorted(self.counts.items()):
            print(f"{name}: {', '.join(f'{what} {round(n, 1):,}' for what, n in own.items())}")

    def _add_clean(self, recording: Recording, records: Records, alerts: Sequence[Alert]) -> int:
        """A host-day is 24 hours in each of which a host at home began a conversation."""
        talks = records.compress((records["failed"] == 0) & (records["dst_packets"] > 0))
        homes = [within(talks["src_ip"], network) for network in recording.site.home_networks]
        talks = talks.compress(np.any(homes, axis=0))
        hours = np.column_stack([talks["src_ip"], (talks["start_time"] // _HOUR).astype("u8")])
        hosts = {address_text(row) for row in np.unique(hours[:, :2], axis=0)}
        against = [a for a in alerts if a.connection.attacker in hosts and a.kind != "digest"]
        own = self.counts["clean hosts"]
        own["host-days"] += len(np.unique(hours, axis=0)) / 24
        own.update({"serious": len(serious(against)), "in all": len(against)})
        return len(against)
