"""The five classes, the attack types in each, and what a wrong answer costs."""

from __future__ import annotations

from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import RecordTable
from wirewren.models.arrays import Integers


class TrafficClass(IntEnum):
    normal = 0
    probe = 1
    dos = 2
    u2r = 3
    r2l = 4


CLASSES = tuple(TrafficClass.__members__)

# KDD Cup 1999's table: a row for each truth, a column for each answer.
COSTS = (
    (0, 1, 2, 2, 2),
    (1, 0, 2, 2, 2),
    (2, 1, 0, 2, 2),
    (3, 2, 2, 0, 2),
    (4, 2, 2, 2, 0),
)

_ATTACK_TYPES = {
    TrafficClass.probe: "ipsweep mscan nmap portsweep saint satan",
    TrafficClass.dos: "apache2 back land mailbomb neptune pod processtable smurf teardrop udpstorm",
    TrafficClass.u2r: "buffer_overflow httptunnel loadmodule perl ps rootkit sqlattack xterm",
    TrafficClass.r2l: "ftp_write guess_passwd imap multihop named phf sendmail snmpgetattack "
    "snmpguess spy warezclient warezmaster worm xlock xsnoop",
}
# As DARPA's own lists name them.
_ATTACK_TYPES[TrafficClass.probe] += " port-scan"
_ATTACK_TYPES[TrafficClass.r2l] += " dict guess guest rcp rlogin rsh"
_CLASS_OF_LABEL = {
    **TrafficClass.__members__,
    **{name: kind for kind, names in _ATTACK_TYPES.items() for name in names.split()},
}


def labels_of(table: RecordTable) -> NDArray[np.str_]:
    if table.labels is None:
        raise InputError(
            "the records have no labels: add a last column, `label`, with an attack type or class"
        )
    return table.labels


def classes_of(labels: NDArray[np.str_], first_record: int = 1) -> Integers:
    """Return the class of each label: a class name, a KDD attack type, or `class:type`."""
    names, positions = np.unique(labels, return_inverse=True)
    classes = [_CLASS_OF_LABEL.get(name.partition(":")[0]) for name in names.tolist()]
    if None in classes:
        position = classes.index(None)
        raise InputError(
            f"unknown label {str(names[position])!r} in record "
            f"{np.argmax(positions == position) + first_record}: use a KDD attack type, a class "
            f"({', '.join(CLASSES)}), or both as in dos:slowloris"
        )
    return np.array(classes, np.intp)[positions]
