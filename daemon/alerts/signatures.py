"""The kinds of alert: one fixed text, category, severity and ATT&CK technique each."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple


class Technique(NamedTuple):
    technique_id: str
    technique_name: str
    tactic_id: str
    tactic_name: str


_DISCOVERY = Technique("T1046", "Network_Service_Discovery", "TA0007", "Discovery")
_SCANNING = Technique("T1595", "Active_Scanning", "TA0043", "Reconnaissance")
_FLOOD = Technique("T1498", "Network_Denial_of_Service", "TA0040", "Impact")
_EXHAUSTION = Technique("T1499", "Endpoint_Denial_of_Service", "TA0040", "Impact")
_BRUTE_FORCE = Technique("T1110", "Brute_Force", "TA0006", "Credential_Access")
_EXPLOIT = Technique("T1190", "Exploit_Public_Facing_Application", "TA0001", "Initial_Access")
_ESCALATION = Technique(
    "T1068", "Exploitation_for_Privilege_Escalation", "TA0004", "Privilege_Escalation"
)

_SCAN, _DOS = "Detection of a Network Scan", "Attempted Denial of Service"
_USER, _ADMIN = "Attempted User Privilege Gain", "Attempted Administrator Privilege Gain"
_BAD = "Potentially Bad Traffic"


class Kind(NamedTuple):
    signature_id: int
    title: str
    category: str
    severity_from_inside: int  # 1 is the worst
    severity_from_outside: int
    technique: Technique | None


class Signature(Enum):
    inside_scan = Kind(1990001, "Scan from inside", _SCAN, 2, 2, _DISCOVERY)
    outside_scan = Kind(1990002, "Scan from outside", _SCAN, 3, 3, _SCANNING)
    flood = Kind(1990011, "Flood", _DOS, 1, 2, _FLOOD)
    exhaustion = Kind(1990012, "Attempt to exhaust a service", _DOS, 1, 2, _EXHAUSTION)
    crafted = Kind(1990013, "Packets crafted to crash a host", _DOS, 1, 2, _EXHAUSTION)
    guessing = Kind(1990021, "Password guessing", _USER, 1, 2, _BRUTE_FORCE)
    won_guess = Kind(1990022, "Password guessing, then a login", _USER, 1, 1, _BRUTE_FORCE)
    exploit = Kind(1990023, "Attempt to exploit a service", _USER, 1, 1, _EXPLOIT)
    escalation = Kind(1990031, "Root access gained or attempted", _ADMIN, 1, 1, _ESCALATION)
    novel = Kind(1990041, "Traffic unlike any seen before", _BAD, 2, 2, None)
    noise_digest = Kind(1990051, "Hourly digest of probing from outside", _SCAN, 3, 3, _SCANNING)
    storm_digest = Kind(1990052, "Hourly digest of an alert storm", _BAD, 1, 1, None)
