"""Whom readings and records are about, as keys, and which of those are under suspicion."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.ends import ends_of_all
from wirewren.daemon.detection.kinds.declaration import AlertKind
from wirewren.daemon.detection.profiles.view import About
from wirewren.feature_extraction.schema import Records
from wirewren.models.numeric.arrays import Flags

Keys = NDArray[np.uint64]
_KEY_BITS = 24
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def keys_of(*parts: Any) -> Keys:
    keys = np.zeros(1, np.uint64)
    for part in parts:
        keys = (keys ^ np.asarray(part).astype(np.uint64)) * _MULTIPLIER
        keys ^= keys >> np.uint64(32)
    return keys


def _network_keys(about: About, addresses: Keys, ipv4_bits: int, ipv6_bits: int) -> Keys:
    high, low = addresses.T
    return keys_of(about, high >> 64 - ipv6_bits, np.where(high, 0, low >> 32 - ipv4_bits))


class Parties(NamedTuple):
    """Those who have a part in each of some readings or records."""

    keys: Keys  # a row for each member of `About`
    about: NDArray[np.uint8]

    @classmethod
    def of(cls, attackers: Keys, victims: Keys, about: Any = About.attacker) -> Parties:
        attacker = keys_of(About.attacker, *attackers.T)
        keys = {
            About.attacker: attacker,
            About.pair: attacker,  # a host that is controlled is suspect in all that it does
            About.victim: keys_of(About.victim, *victims.T),
            About.attackers: _network_keys(About.attackers, attackers, 24, 64),
            About.victims: _network_keys(About.victims, victims, 16, 48),
        }
        return cls(np.array([keys[each] for each in About]), np.full(len(attackers), about, "u1"))

    @classmethod
    def of_records(cls, records: Records) -> Parties:
        return cls.of(records["src_ip"], records["dest_ip"])

    @classmethod
    def of_readings(cls, kind: AlertKind, suspicions: Records, samples: Records) -> Parties:
        victims = ends_of_all(samples, kind.is_about_victim).victim
        return cls.of(suspicions["address"], victims, suspicions["about"])

    @property
    def subjects(self) -> Keys:
        return self.keys[self.about, np.arange(len(self.about))]

    def subset(self, chosen: Flags) -> Parties:
        return Parties(self.keys[:, chosen], self.about[chosen])


def cases_of(kind: AlertKind, suspicions: Records, samples: Records) -> Keys:
    """Return what the readings of one episode have in common."""
    groups = np.where(suspicions["about"] == About.pair, suspicions["peer"], suspicions["group"])
    return keys_of(kind.number, Parties.of_readings(kind, suspicions, samples).subjects, groups)


def have_signs(records: Records) -> Flags:
    """Say which records show the signs of an exploit or a root shell."""
    return np.asarray((records["hot"] | records["root_shell"] | records["num_compromised"]) > 0)


def cases_of_records(records: Records) -> Keys:
    """Likewise for an episode that single connections raise."""
    return keys_of(have_signs(records), *records["src_ip"].T)


class KeySet:
    """It has a fixed size. The fuller it is, the more keys it wrongly seems to hold."""

    def __init__(self) -> None:
        self._cells = np.zeros(1 << _KEY_BITS, bool)

    def add(self, keys: Keys) -> None:
        self._cells[keys >> 64 - _KEY_BITS] = True

    def holds(self, keys: Keys) -> Flags:
        return np.asarray(self._cells[keys >> 64 - _KEY_BITS])


class SuspectSubjects:
    """Subjects that were suspect at any time in a period. A mistake only leaves out more."""

    def __init__(self) -> None:
        self._accused, self._involved = KeySet(), KeySet()

    def accuse(self, parties: Parties) -> None:
        self._accused.add(parties.subjects)
        self._involved.add(parties.keys)

    def have_a_part_in(self, parties: Parties) -> Flags:
        """A scanner's probes are in the profiles of its victim and of its subnet, too."""
        is_accused = self._accused.holds(parties.keys).any(axis=0)
        return np.asarray(is_accused | self._involved.holds(parties.subjects))
