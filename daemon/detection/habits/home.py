"""Finds a site's public addresses from its traffic, unless the operator has named them.

One end of every connection on a site's link is its own. Where neither is known to be, the end that
converses with many different networks is. Only whole conversations count, which cannot be forged.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from wirewren.daemon.detection.habits.contacts import contact, mix, visit, visits_to
from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.jit.intrinsics import signed
from wirewren.feature_extraction.schema import Records, Row

_NETWORKS = 16  # whose clients a server has had
_CLIENTS_SHARE = 4  # a client needs a quarter as many, if it does what every client does
EVERYDAY_PORTS = (53, 80, 123, 443)
_HOME, _CANDIDATE = 1, 2


@step(forceinline=True)
def network_of(address: NDArray[np.uint64], is_wide: bool) -> tuple[int, int]:
    """Return an address's /24 or /64, or else its /16 or /48."""
    if address[0]:
        return signed(address[0]) >> 16 << 16 if is_wide else signed(address[0]), signed(0)
    host_bits = 16 if is_wide else 8
    return signed(0), signed(address[1]) >> host_bits << host_bits


@step(forceinline=True)
def _unit_of(address: NDArray[np.uint64]) -> int:
    """An IPv6 host changes its address within its /64."""
    return signed(address[0]) if address[0] else signed(address[1])


@step(forceinline=True)
def is_learned(homes: Records, address: NDArray[np.uint64]) -> bool:
    return visits_to(homes, mix(_HOME, _unit_of(address))) > 0


@step()
def learn(homes: Records, contacts: Records, record: Row, now: int) -> None:
    """Take in a conversation of which neither end is known to be at home."""
    is_everyday = record.dest_port in EVERYDAY_PORTS
    for own, other, credit in (
        (record.src_ip, record.dest_ip, _CLIENTS_SHARE * is_everyday),
        (record.dest_ip, record.src_ip, 1),
    ):
        unit = mix(_CANDIDATE, _unit_of(own))
        far = signed(other[0]) >> 32 if other[0] else signed(other[1]) >> 16
        if credit and not visit(contact(contacts, mix(unit, far), now), now):
            candidate = contact(contacts, unit, now)
            visit(candidate, now)
            candidate.note = min(signed(candidate.note) + credit, _NETWORKS)
            if candidate.note == _NETWORKS:
                visit(contact(homes, mix(_HOME, _unit_of(own)), now), now)
                return
