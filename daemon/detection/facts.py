"""What one record shows beyond doubt. No model is asked, so none can veto it.

The other such facts are a login after refusals (`kinds/break_in.py`), and the counts that each
view calls `is_extreme`.
"""

from __future__ import annotations

import numpy as np

from wirewren.feature_extraction.jit import step
from wirewren.feature_extraction.schema import Opening, Protocol, Row
from wirewren.feature_extraction.schema.services import SERVICES, AppProtocol

_BY_SU = 2
_IS_TERMINAL = np.isin(SERVICES, ("telnet", "login"))


@step(forceinline=True)
def is_at_a_terminal(record: Row) -> bool:
    """There, administrators become root, compile programs and read /etc/passwd every day."""
    return bool(_IS_TERMINAL[record.service])


@step(forceinline=True)
def shows_a_root_shell(record: Row) -> bool:
    """At a terminal it counts if an ordinary user logged in, and did not give `su` a password.

    A lost packet can hide the `su`, so a prompt alone is not enough there.
    """
    is_unearned = record.opening == Opening.syn and not record.is_host_login
    is_unearned = is_unearned and record.su_attempted != _BY_SU and record.num_root
    return bool(record.root_shell and (is_unearned or not is_at_a_terminal(record)))


@step(forceinline=True)
def shows_a_bare_shell(record: Row) -> bool:
    """A command prompt's banner, with no protocol around it that could have asked for a login."""
    return bool(record.num_shells and record.app_protocol == AppProtocol.unknown)


@step(forceinline=True)
def shows_a_password_file(record: Row) -> bool:
    """The patterns count root's line of a password file as both of these."""
    return bool(record.num_compromised and record.num_root > record.root_shell)


@step(forceinline=True)
def is_crafted(record: Row) -> bool:
    has_hostile_fragments = record.wrong_fragment and record.opening == Opening.odd
    return bool(has_hostile_fragments or (record.land and record.protocol_type == Protocol.tcp))
