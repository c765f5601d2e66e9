"""A small, seeded world of labelled records, and settings that learn it quickly."""

import functools
from dataclasses import replace

import numpy as np

from wirewren.feature_extraction.schema import (
    APPLICATION,
    CONTEXT_FEATURES,
    FIELDS,
    IDENTITY,
    KDD_FEATURES,
    RECORD,
    Field,
    Kind,
)
from wirewren.feature_extraction.schema.absence import mark_absent, names_of
from wirewren.feature_extraction.schema.table import RecordTable
from wirewren.models.classes import classes_of
from wirewren.models.corpus.intake import Part
from wirewren.models.corpus.memory import Memory
from wirewren.models.model import Judge
from wirewren.models.numeric.examples import Columns, Examples
from wirewren.models.numeric.features import FeatureSet
from wirewren.models.settings import KDD_NAMES, Settings
from wirewren.models.training import fit_ensemble, train_model

QUICK = {
    "fuzzy__max_rules": 12,
    "fuzzy__rounds": 2,
    "fuzzy__iterations": 6,
    "svm__normal_clusters": 100,
    "svm__attack_clusters": 30,
}
FEATURES = FeatureSet.named(KDD_NAMES)

# A pair is a range to draw from. Later entries of a kind replace those of _ORDINARY.
_ORDINARY = {
    "service": "http", "src_bytes": (150, 600), "dst_bytes": (300, 40_000), "logged_in": 1,
    "count": (1, 12), "srv_count": (1, 12), "same_srv_rate": 100, "dst_host_count": (1, 255),
    "src_packets": (4, 30), "src_ports": 1,
}  # fmt: skip
_EMPTY = {"src_bytes": 0, "dst_bytes": 0, "logged_in": 0, "src_packets": 1}
KINDS = {
    "web": ("normal", 900, {}),
    "mail": ("normal", 300, {"service": "smtp", "src_bytes": (700, 5000), "dst_bytes": (280, 400)}),
    "dns": ("normal", 300, {
        "protocol_type": "udp", "service": "domain_u", "src_bytes": (30, 60),
        "dst_bytes": (40, 200), "logged_in": 0,
    }),
    "neptune": ("neptune", 300, {
        **_EMPTY, "flag": "S0", "count": (100, 511), "serror_rate": (90, 100),
    }),
    "smurf": ("smurf", 150, {
        **_EMPTY, "protocol_type": "icmp", "service": "ecr_i", "src_bytes": 1032,
        "count": (200, 511), "srv_count": (200, 511),
    }),
    "portsweep": ("portsweep", 150, {
        **_EMPTY, "service": "private", "flag": "REJ", "rerror_rate": (80, 100),
        "diff_srv_rate": (60, 100), "same_srv_rate": (0, 10), "src_ports": (20, 200),
    }),
    "satan": ("satan", 100, {
        **_EMPTY, "service": "other", "flag": "REJ", "rerror_rate": (70, 100),
        "diff_srv_rate": (80, 100), "same_srv_rate": 0, "src_ports": (50, 250),
    }),
    "guess_passwd": ("guess_passwd", 60, {
        "service": "telnet", "flag": "RSTO", "num_failed_logins": (1, 3), "logged_in": 0,
    }),
    "rootkit": ("rootkit", 20, {"service": "telnet", "root_shell": 1, "hot": (2, 6)}),
}  # fmt: skip


def records_like(size, seed=0, **changes):
    """Ordinary web records, but for `changes`. Rates are given in percent."""
    random = np.random.default_rng(seed)
    records = np.zeros(size, RECORD)
    for name, value in {**_ORDINARY, **changes}.items():
        field = FIELDS[name]
        if isinstance(value, tuple):
            value = random.integers(*value, size, endpoint=True)
        if field.kind is Kind.CATEGORY:
            value = field.categories.index(value)
        records[name] = value / 100 if field.kind is Kind.RATE else value
    return records


def labelled_table(seed=0, kinds=tuple(KINDS), has_context=False):
    chosen = [KINDS[kind] for kind in kinds]
    parts = [records_like(n, [seed, n, len(label)], **changes) for label, n, changes in chosen]
    labels = np.repeat([label for label, _, _ in chosen], [len(part) for part in parts])
    order = np.random.default_rng(seed).permutation(len(labels))
    records = np.concatenate(parts, dtype=RECORD)[order]
    mark_absent(records, names_of(IDENTITY))
    return (RecordTable if has_context else kdd_table)(records, labels[order])


def kdd_table(records, labels=None):
    """As from a file with only KDD's 41 features."""
    records, others = records.copy(), names_of(IDENTITY + CONTEXT_FEATURES + APPLICATION)
    for name in others:
        records[name] = 0
    mark_absent(records, others)
    return RecordTable(records, labels)


def examples(seed=0):
    table = labelled_table(seed)
    rows, groups = FEATURES.matrix(table.records), np.unique(table.labels, return_inverse=True)[1]
    columns = Columns.of(rows, np.array(FEATURES.cardinalities))
    return Examples(rows, classes_of(table.labels), np.ones(len(rows)), groups, columns, 5, 0)


def sources_of(table, count):
    """The table in consecutive pieces, as `train_on` takes them."""
    pieces = zip(
        np.array_split(table.records, count), np.array_split(table.labels, count), strict=True
    )
    parts = [Part(replace(table, records=records, labels=labels)) for records, labels in pieces]
    return [functools.partial(list, [part]) for part in parts]


def quick_model(tables, seed=0, **options):
    return train_model(tables, Settings.for_both(QUICK), seed, **options)


@functools.cache
def small_model():
    return quick_model([labelled_table(has_context=True)], sources=["a small world"])


def kdd_text(table):
    """The table as lines of a KDD file."""
    columns = [
        np.array(field.categories)[table.records[field.name]]
        if field.categories
        else table.records[field.name].astype(str)
        for field in KDD_FEATURES
    ]
    if table.labels is not None:
        columns.append(np.char.add(table.labels, "."))
    return "".join(",".join(cells) + "\n" for cells in zip(*columns, strict=True))


READING = [
    Field("topic", Kind.CATEGORY, "f4", "what was counted", ("ports", "hosts")),
    Field("targets", Kind.COUNT, "f4", "new targets"),
    Field("failed", Kind.RATE, "f4", "targets that failed"),
    Field("inside", Kind.BOOLEAN, "f4", "the source is inside"),
]
# Each group's class, and the ranges of its targets and of the share that failed.
PROFILES = {
    "browsing": (0, (6, 60), (0.0, 0.2)),
    "crawling": (0, (200, 3000), (0.0, 0.1)),
    "small sweeps": (1, (20, 80), (0.85, 1.0)),
    "large sweeps": (1, (500, 9000), (0.85, 1.0)),
}


def readings_like(size, targets, failed, seed=0):
    random = np.random.default_rng([seed, *targets])
    columns = [random.integers(0, 2, size), random.uniform(*targets, size)]
    columns += [random.uniform(*failed, size), random.integers(0, 2, size)]
    return np.rec.fromarrays(columns, [(field.name, "f4") for field in READING])


@functools.cache
def small_profile_judge():
    """It has declared features, and classes of its own."""
    features, size = FeatureSet.declaring(READING), 200
    rows = np.vstack(
        [features.rows_of(readings_like(size, *each[1:])) for each in PROFILES.values()]
    )
    classes = np.repeat([each[0] for each in PROFILES.values()], size)
    memory = Memory.of(rows, classes, np.ones(len(rows)), np.arange(len(rows)) // size)
    ensemble, parameters = fit_ensemble(features, QUICK, memory, 0, lambda *_: None)
    counts = {"normal": 2 * size, "sweep": 2 * size}
    return Judge(features, ensemble, parameters, counts, memory, ("normal", "sweep"))


@functools.cache
def profiled_model():
    return replace(small_model(), profiles={"sweeps": small_profile_judge()})
