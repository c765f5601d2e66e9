"""Running a model over traffic, and deciding whether its alerts name an attack."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.detection.kinds.break_in import LOGIN
from wirewren.daemon.detection.profiler import Judging
from wirewren.daemon.detection.site import Network, Site
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipping.recordings import Truth
from wirewren.feature_extraction.capture.merging import Captures
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import Records
from wirewren.models.model import Model


class Detector(NamedTuple):
    """A model, perhaps with another judge for its profiles."""

    model: Model
    judge: Judging | None = None

    def alerts(self, batches: Iterable[Records], site: Site | None = None) -> list[Alert]:
        """Return each episode in its last state."""
        scorer = Scorer(self.model, site)
        if self.judge:
            scorer.correlator.profiler.judge = self.judge
        return [alert for alert in scorer.run(batches) if alert.is_closed]


def batches_of(*captures: Path) -> Iterable[Records]:
    return Extractor().run(Captures(captures).merged())


def is_among(address: str, networks: Sequence[Network]) -> bool:
    """Any address is among none."""
    return not networks or any(ipaddress.ip_address(address) in each for each in networks)


def naming(alerts: Iterable[Alert], truth: Truth) -> list[Alert]:
    """Return those of a right kind, with the attacker or, if that is not known, the victim."""
    end, networks = ("attacker", truth.attackers) if truth.attackers else ("victim", truth.victims)
    return [
        alert
        for alert in alerts
        if alert.kind in truth.kinds and is_among(getattr(alert.connection, end), networks)
    ]


def is_right(alerts: Sequence[Alert], truth: Truth | None) -> bool:
    """An attack needs its kind, attacker and outcome. Ordinary work may have severity 3."""
    if truth is None:
        return not serious(alerts)
    own = naming(alerts, truth)
    got_in = any(alert.signature_id == LOGIN for alert in own)
    return bool(own) and truth.succeeded in (None, got_in)


def serious(alerts: Iterable[Alert]) -> list[Alert]:
    return [alert for alert in alerts if alert.severity < 3]


def brief(alerts: Sequence[Alert], most: int = 4) -> str:
    texts = [
        f"{a.kind}/{a.severity} {a.connection.attacker} > {a.connection.victim}"
        for a in sorted(alerts, key=lambda alert: alert.severity)
    ]
    return "; ".join(texts[:most] + [f"{len(texts) - most} more"] * (len(texts) > most)) or "none"
