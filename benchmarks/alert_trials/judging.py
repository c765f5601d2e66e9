"""Running a model over traffic, and deciding whether its alerts name an attack."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from wirewren.daemon.alerts.eve import Event
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipping.public import Truth
from wirewren.feature_extraction.capture.merging import Captures
from wirewren.feature_extraction.extractor import Extractor
from wirewren.feature_extraction.schema import Records
from wirewren.models.model import Model


class Notice(NamedTuple):
    """An episode, from us or from the baseline."""

    kdd_class: str
    attacker: str
    victim: str

    @property
    def subject(self) -> tuple[str, str]:
        return self.kdd_class, self.victim if self.kdd_class == "dos" else self.attacker


class Outcome(NamedTuple):
    episodes: int  # that name the true attacker or, if that is forged, the victim
    right_class: bool


def closed_events(model: Model, batches: Iterable[Records]) -> list[Event]:
    return [alert.event for alert in Scorer(model).run(batches) if alert.is_closed]


def notices(model: Model, batches: Iterable[Records]) -> list[Notice]:
    return [
        Notice(event["alert"]["metadata"]["kdd_class"][0], event["src_ip"], event["dest_ip"])
        for event in closed_events(model, batches)
    ]


def batches_of(*captures: Path) -> Iterable[Records]:
    return Extractor().run(Captures(captures).merged())


def outcome(raised: Sequence[Notice], truth: Truth) -> Outcome:
    def names_it(notice: Notice) -> bool:
        address = ipaddress.ip_address(notice.attacker if truth.attackers else notice.victim)
        return any(address in network for network in truth.attackers or truth.victims)

    own = list(filter(names_it, raised))
    return Outcome(len(own), any(n.kdd_class == truth.traffic_class.name for n in own))
