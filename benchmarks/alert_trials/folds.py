"""Models that have never seen a publisher, for judging that publisher's recordings."""

from __future__ import annotations

import pickle
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from wirewren.daemon.shipping.lessons import Lessons, gather_lessons
from wirewren.daemon.shipping.recipe import train_detection, training_recordings
from wirewren.daemon.shipping.recordings import Recording
from wirewren.models.model import Model
from wirewren.models.model_file import load_model, save_model

FOLDS = 4
LAB = Path(__file__).parent.parent / "lab" / "records"


class Folds:
    """Lessons and models are kept in `folder`, so that they are made only once."""

    def __init__(self, data: Path, recordings: Sequence[Recording], folder: Path) -> None:
        self._data, self._folder = data, folder
        self.fold_of = _deal([each for each in recordings if not each.is_set_aside])
        folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def lessons(self) -> Lessons:
        path = self._folder / "lessons.pickle"
        if not path.exists():
            lessons = gather_lessons(training_recordings(self._data, LAB), 0, lambda *_: None)
            path.write_bytes(pickle.dumps(lessons))
        return pickle.loads(path.read_bytes())

    def lessons_for(self, fold: int | None) -> Lessons:
        return self.lessons.without(name for name, own in self.fold_of.items() if own == fold)

    @cached_property
    def models(self) -> list[Model]:
        paths = [self._folder / f"fold{number}.model" for number in range(FOLDS)]
        for number, path in enumerate(paths):
            if not path.exists():
                save_model(train_detection(self.lessons_for(number), 0), path)
        return [load_model(path) for path in paths]


def _deal(recordings: Sequence[Recording]) -> dict[str, int]:
    """Deal publishers round, the largest first, so that each fold has both kinds of traffic."""
    fold_of: dict[str, int] = {}
    for benign in (True, False):
        sizes = Counter(r.publisher for r in recordings if (r.truth is None) == benign)
        waiting = [name for name, _ in sizes.most_common() if name not in fold_of]
        fold_of |= {name: at % FOLDS for at, name in enumerate(waiting)}
    return fold_of
