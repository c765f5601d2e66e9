"""Measure alerts on traffic that the model never saw. docs/model-card.md reports the result.

public     Publishers are dealt into four groups. Each group's recordings are judged by a model
           trained, with the shipped model's recipe, without that group.
aside      The third of the recordings that is never trained or tuned on.
lab        A fresh run of our own lab, given with --lab.
cases      The field cases of make_cases.py, with three seeds.
generated  Attacks with ports, rates and sizes outside their ranges, and ordinary work.
busy       The benign captures overlaid into busy links, with attacks merged in.
staged     Internet noise around two incidents, the time to an alert, and the speed workloads.

With --rivals, plain thresholds and gradient boosting also judge the same profiles.
"""

from __future__ import annotations

import argparse
import functools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from alert_trials import generated, rivals, staged
from alert_trials.busy_link import try_busy_link
from alert_trials.cases import is_as_wanted, written_cases
from alert_trials.folds import FOLDS, Folds
from alert_trials.judging import Detector, batches_of, brief, serious
from alert_trials.sets import Tally
from make_workload import KINDS, write_workload

from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.daemon.shipping.recordings import Recording, lab_recordings, public_recordings
from wirewren.models.ensemble.evidence import DETECTORS
from wirewren.models.model_file import load_model

PARTS = ("public", "aside", "lab", "cases", "generated", "busy", "staged")
OURS = "the three methods"


class Trial:
    def __init__(self, options: argparse.Namespace, folder: Path) -> None:
        self.options, self.folder, self.seed = options, folder, options.seed
        self.recordings = public_recordings(options.data)
        self.folds = Folds(options.data, self.recordings, options.keep_models or folder)
        self.errors: dict[str, Counter[str]] = defaultdict(Counter)
        self.tallies: dict[str, Tally] = defaultdict(Tally)
        self.detectors = functools.cache(self._detectors)

    def run(self, part: str) -> None:
        print(f"\n== {part}", flush=True)
        self.tallies.clear()
        getattr(self, part)()
        for name, tally in self.tallies.items():
            self.errors[name][part] = tally.errors
        if OURS in self.tallies:
            self.tallies[OURS].report()

    def public(self) -> None:
        for recording in self.recordings:
            if not recording.is_set_aside:
                self._judge([recording], self.folds.fold_of[recording.publisher])

    def aside(self) -> None:
        self._judge(each for each in self.recordings if each.is_set_aside)

    def lab(self) -> None:
        self._judge(lab_recordings(self.options.lab, "own lab") if self.options.lab else ())

    def cases(self) -> None:
        for seed in range(self.seed, self.seed + 3):
            for recording, wanted in written_cases(seed, self.folder):
                records = recording.records()
                for name, detector in self.detectors(None).items():
                    alerts = detector.alerts([records])
                    self.tallies[name].mark("cases", is_met := is_as_wanted(alerts, wanted))
                    self.tallies[name].faults += [f"{recording.name}: {brief(alerts)}"] * (
                        not is_met
                    )

    def generated(self) -> None:
        seeds, faults = range(self.seed, self.seed + 4), Counter[str]()
        for source in generated.unfamiliar_attacks, generated.ordinary_work:
            for exhibit in source(seeds):
                label = f"unfamiliar {exhibit.truths[0].kinds[0]}" if exhibit.truths else "ordinary"
                for name, detector in self.detectors(None).items():
                    is_met = generated.is_met(exhibit, detector.alerts([exhibit.records]))
                    self.tallies[name].mark(label, is_met)
                    if name == OURS and not is_met:
                        note = (
                            "" if exhibit.truths else self._next_day(exhibit.records, exhibit.site)
                        )
                        faults[exhibit.group + note] += 1
        self.tallies[OURS].faults += [f"{name}: {n} of {len(seeds)}" for name, n in faults.items()]

    def busy(self) -> None:
        total = Counter[str]()
        for fold in range(FOLDS):
            own = [
                each
                for each in self.recordings
                if each.name.startswith(("attacks/", "benign/"))
                and self.folds.fold_of[each.publisher] == fold
            ]
            total.update(
                try_busy_link(Detector(self.folds.models[fold]), own, self.seed, self.folder)
            )
        print(dict(total))

    def staged(self) -> None:
        detector = Detector(load_model(SHIPPED_MODEL))
        for kind in KINDS:
            write_workload(kind, 2_000_000, self.folder / "load.pcap", self.seed)
            print(
                f"{kind} workload:", brief(detector.alerts(batches_of(self.folder / "load.pcap")))
            )
        print("among outside scanners:", staged.among_scanners(detector, self.seed))
        print("seconds to alert:", staged.seconds_to_alert(detector.model, self.seed))

    def _judge(self, recordings: Iterable[Recording], fold: int | None = None) -> None:
        for recording in recordings:
            records = recording.records()
            for name, detector in self.detectors(fold).items():
                alerts, faults = (
                    detector.alerts([records], recording.site),
                    self.tallies[name].faults,
                )
                known = len(faults)
                self.tallies[name].add(recording, records, alerts)
                if name == OURS and len(faults) > known and serious(alerts) and not recording.truth:
                    faults[-1] += self._next_day(records, recording.site, fold)

    def _next_day(self, records, site, fold: int | None = None) -> str:
        again = serious(generated.alerts_of_the_next_day(self.detectors(fold)[OURS], records, site))
        return " (again the next day)" if again else " (quiet the next day)"

    def _detectors(self, fold: int | None) -> dict[str, Detector]:
        model = load_model(SHIPPED_MODEL) if fold is None else self.folds.models[fold]
        detectors = {OURS: Detector(model)}
        if self.options.rivals:
            lessons = self.folds.lessons_for(fold).of_profiles
            for fit in rivals.thresholds, rivals.boosting:
                detectors[fit.__name__] = Detector(model, rivals.rival(fit, lessons))
        if self.options.ablations:
            detectors |= {f"without {name}": Detector(model.without(name)) for name in DETECTORS}
        return detectors


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--lab", type=Path, help="a folder that behaviours.py recorded")
    parser.add_argument("--seed", type=int, default=7001, help="of all generated test traffic")
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--rivals", action="store_true")
    parser.add_argument("--ablations", action="store_true", help="leave out each method in turn")
    parser.add_argument("--keep-models", type=Path, help="a folder, to train them only once")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(options, Path(folder))
        for part in options.only or PARTS:
            trial.run(part)
    for name, errors in trial.errors.items():
        print(f"errors of {name}: {errors.total()} {dict(errors)}")


if __name__ == "__main__":
    main()
