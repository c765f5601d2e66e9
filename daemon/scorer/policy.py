"""Which model and allow list apply to each sensor. A reload replaces it whole, or not at all."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from wirewren.daemon.detection.site import Allowance, Site
from wirewren.daemon.scorer import Scorer
from wirewren.daemon.scorer.ensembles import with_shipped_ensembles
from wirewren.daemon.scorer.snapshot import SnapshotReader, SnapshotWriter
from wirewren.daemon.settings import ProgramSettings
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import RECORD
from wirewren.models.classes import TrafficClass
from wirewren.models.model import Model
from wirewren.models.model_file import load_model


def load_detection_model(path: Path) -> Model:
    """Load a model that can raise alerts. KDD's features alone say too little for that."""
    model = load_model(path)
    if not (model.sensor or model.flows):
        raise InputError(
            f"{path}: has no `sensor` ensemble, so it cannot raise alerts; train on records from "
            "`wirewren extract`, or adapt the shipped model with `wirewren learn`"
        )
    return with_shipped_ensembles(model)


class Policy:
    def __init__(self, settings: ProgramSettings) -> None:
        self._settings = settings
        paths = {settings.model, *map(settings.model_of, settings.sensors)}
        self.models = {path: load_detection_model(path) for path in sorted(paths)}

    def model_of(self, sensor: str) -> Model:
        return self.models[self._settings.model_of(sensor)]

    def site_of(self, sensor: str) -> Site:
        return self._settings.site_of(sensor)

    def rehearse(self) -> None:
        """Raise an alert and restore a checkpoint, so that no kernel is compiled in an attack."""
        records = np.zeros(1, RECORD)
        records["src_packets"] = records["root_shell"] = records["final"] = 1
        for model in self.models.values():
            scorer = Scorer(model, Site(allowances=[Allowance(port=1)]))
            scorer.judge(records)
            verdicts = model.score(records, every_detector=True)
            verdicts["class"] = TrafficClass.u2r
            scorer.correlate(records, verdicts)
            scorer.finish()
            for judge in (model.profiles or {}).values():
                rows = judge.features.rows_of(dict.fromkeys(judge.features.names, np.zeros(1)))
                judge.ensemble.score(rows, every_detector=True)
        scorer.site.is_home(records[0]["src_ip"])
        writer = SnapshotWriter()
        outline = writer.add(scorer.correlator)
        writer.add_outline({})
        SnapshotReader(writer.pack()).restore(Scorer(model).correlator, outline)
