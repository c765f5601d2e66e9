"""Generated traffic with unused seeds: attacks unlike those taught, and ordinary work."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from alert_trials.judging import Detector, is_right, naming
from wirewren.daemon.alerts.alert import Alert
from wirewren.daemon.detection.site import Site
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.shipping.exhibits import Exhibit, of_traffic
from wirewren.daemon.synthetic import scenarios
from wirewren.feature_extraction.schema import SECOND, Records

_DAY = 86_400 * SECOND


def unfamiliar_attacks(seeds: range) -> Iterator[Exhibit]:
    for name in scenarios.ATTACKS:
        for seed in seeds:
            yield of_traffic(scenarios.build(name, seed, unfamiliar=True), name)


def ordinary_work(seeds: range) -> Iterator[Exhibit]:
    for name in scenarios.BENIGN:
        for seed in seeds:
            yield of_traffic(scenarios.build(name, seed), name)


def is_met(exhibit: Exhibit, alerts: list[Alert]) -> bool:
    if not exhibit.truths:
        return is_right(alerts, None)
    return all(naming(alerts, truth) for truth in exhibit.truths)


def alerts_of_the_next_day(detector: Detector, records: Records, site: Site) -> list[Alert]:
    """Play the same work again a day after it ended, and return the alerts that begin then."""
    later, scorer = records.copy(), Scorer(detector.model, site)
    for name in "start_time", "end_time", "sensor_time":
        later[name] += np.ptp(records["sensor_time"]) + _DAY
    scorer.feed(records)
    scorer.advance(int(later["sensor_time"][0]) - 1)
    return [alert for alert in scorer.run([later]) if alert.update == 0]
