"""The table of kinds. A new kind is a row here, and a file beside this one that finds it."""

from __future__ import annotations

from wirewren.daemon.detection.kinds import (
    beacon,
    break_in,
    dga,
    dns_tunnel,
    exfiltration,
    exploit,
    flood,
    guessing,
    icmp_tunnel,
    lateral,
    paths,
    root,
    scan,
    spoofing,
    taught,
)
from wirewren.daemon.detection.kinds.declaration import AlertKind, Signature, Technique
from wirewren.models.classes import TrafficClass

_DISCOVERY = Technique("T1046", "Network_Service_Discovery", "TA0007", "Discovery")
_SCANNING = Technique("T1595", "Active_Scanning", "TA0043", "Reconnaissance")
_FLOOD = Technique("T1498", "Network_Denial_of_Service", "TA0040", "Impact")
_EXHAUSTION = Technique("T1499", "Endpoint_Denial_of_Service", "TA0040", "Impact")
_BRUTE_FORCE = Technique("T1110", "Brute_Force", "TA0006", "Credential_Access")
_EXPLOIT = Technique("T1190", "Exploit_Public_Facing_Application", "TA0001", "Initial_Access")
_ESCALATION = Technique(
    "T1068", "Exploitation_for_Privilege_Escalation", "TA0004", "Privilege_Escalation"
)
_WORDLIST = Technique("T1595.003", "Wordlist_Scanning", "TA0043", "Reconnaissance")
_COMMANDS = Technique("T1059.003", "Windows_Command_Shell", "TA0002", "Execution")
_CONTROL = "TA0011", "Command_and_Control"
_CHECK_IN = Technique("T1071", "Application_Layer_Protocol", *_CONTROL)
_OVER_DNS = Technique("T1071.004", "DNS", *_CONTROL)
_OVER_ICMP = Technique("T1095", "Non-Application_Layer_Protocol", *_CONTROL)
_GENERATED = Technique("T1568.002", "Domain_Generation_Algorithms", *_CONTROL)
_UPLOAD = Technique("T1048", "Exfiltration_Over_Alternative_Protocol", "TA0010", "Exfiltration")
_REMOTE = Technique("T1021", "Remote_Services", "TA0008", "Lateral_Movement")
_POISONING = Technique("T1557.002", "ARP_Cache_Poisoning", "TA0006", "Credential_Access")

# Suricata's categories.
_SCAN, _DOS = "Detection of a Network Scan", "Attempted Denial of Service"
_USER, _ADMIN = "Attempted User Privilege Gain", "Attempted Administrator Privilege Gain"
_BAD, _LEAK = "Potentially Bad Traffic", "Large Scale Information Leak"
_MALWARE = "Malware Command and Control Activity Detected"
_HOUR = 3600

# An episode of any kind is `unusual` if no detector knew what it saw, only that it was not normal.
# A `digest` sums up episodes that were folded.
UNUSUAL, DIGEST = "unusual", "digest"
NOVEL = Signature(1990041, "Traffic unlike any seen before", _BAD, 3, 3)

KINDS = (
    AlertKind(
        "scan", 1, TrafficClass.probe,
        (
            Signature(1990001, "Scan from inside", _SCAN, 2, 2, _DISCOVERY, outside_form=1990002),
            Signature(1990002, "Scan from outside", _SCAN, 3, 3, _SCANNING),
            Signature(paths.SIGNATURE, "Scan of a web server's paths", _SCAN, 2, 3, _WORDLIST),
        ),
        (scan.TARGETS, paths.PATHS), scan.find, reach=20, explained_by=("flood",),
        provokes_answers=True,
    ),
    AlertKind(
        "flood", 2, TrafficClass.dos,
        (
            Signature(flood.FLOOD, "Flood", _DOS, 2, 2, _FLOOD),
            Signature(flood.EXHAUSTION, "Attempt to exhaust a service", _DOS, 2, 2, _EXHAUSTION),
            Signature(
                flood.CRAFTED, "Packets crafted to crash a host", _DOS, 2, 2, _EXHAUSTION,
                fact="No network stack sends such packets; old ones crash on them.",
            ),
        ),
        (flood.LOAD,), flood.find, is_about_victim=True, half_life=3, quiet=300, reach=1,
        is_noise_from_outside=False, provokes_answers=True,
    ),
    AlertKind(
        "root", 3, TrafficClass.u2r,
        (
            Signature(
                root.SHELL, "Root access gained or attempted", _ADMIN, 1, 1, _ESCALATION,
                fact="The connection shows a shell that runs as root.",
            ),
            Signature(
                root.BARE_SHELL, "Command shell without a login", _ADMIN, 1, 1, _COMMANDS,
                fact="It carries a Windows command prompt, with no protocol around it.",
            ),
        ),
        find=root.find,
    ),
    AlertKind(
        "guessing", 4, TrafficClass.r2l,
        (
            Signature(1990021, "Password guessing", _USER, 2, 3, _BRUTE_FORCE),
            Signature(
                break_in.LOGIN, "Password guessing, then a login", _USER, 1, 1, _BRUTE_FORCE,
                fact="After many short sessions, the source had one that was far longer.",
            ),
        ),
        (guessing.TRIES,), guessing.find,
    ),
    AlertKind(
        "exploit", 5, TrafficClass.r2l,
        (
            Signature(1990023, "Attempt to exploit a service", _USER, 2, 3, _EXPLOIT),
            Signature(
                exploit.THEFT, "Password file stolen", _USER, 1, 1, _EXPLOIT,
                fact="The server's reply holds the line for root from a password file.",
            ),
        ),
        find=exploit.find,
    ),
    AlertKind(
        "beacon", 6, TrafficClass.r2l,
        (
            Signature(beacon.OUTSIDE, "Beacon to an unknown peer", _MALWARE, 2, 3, _CHECK_IN),
            Signature(beacon.INSIDE, "Beacon to an inside host", _BAD, 3, 3, _CHECK_IN),
        ),
        (beacon.CHECK_INS,), quiet=12 * _HOUR, pace=6 * _HOUR,
        explained_by=("guessing", "tunnel", "flood"),
    ),
    AlertKind(
        "tunnel", 7, TrafficClass.r2l,
        (
            Signature(dns_tunnel.SIGNATURE, "DNS tunnel", _MALWARE, 2, 3, _OVER_DNS),
            Signature(icmp_tunnel.SIGNATURE, "ICMP tunnel", _MALWARE, 2, 3, _OVER_ICMP),
        ),
        (dns_tunnel.QUESTIONS, icmp_tunnel.PINGS), quiet=6 * _HOUR, pace=_HOUR,
        explained_by=("flood",),
    ),
    AlertKind(
        "dga", 8, TrafficClass.r2l,
        (Signature(1990081, "Generated domain names", _MALWARE, 2, 3, _GENERATED),),
        (dga.DOMAINS,), quiet=12 * _HOUR, pace=_HOUR,
    ),
    AlertKind(
        "exfiltration", 9, TrafficClass.r2l,
        (
            Signature(
                exfiltration.BEYOND_HABIT, "Upload far beyond the host's habit", _LEAK, 2, 3,
                _UPLOAD,
            ),
            Signature(exfiltration.LARGE, "Large upload by a new host", _LEAK, 3, 3, _UPLOAD),
        ),
        (exfiltration.UPLOADS,), quiet=2 * _HOUR, explained_by=("flood",),
    ),
    AlertKind(
        "lateral", 10, TrafficClass.r2l,
        (Signature(1990101, "Lateral movement", _BAD, 2, 3, _REMOTE),),
        (lateral.SESSIONS,), quiet=3 * _HOUR, explained_by=("guessing",),
    ),
    AlertKind(
        "spoofing", 11, TrafficClass.r2l,
        (Signature(1990111, "ARP spoofing", _BAD, 2, 2, _POISONING),),
        (spoofing.CLAIMS,),
    ),
    AlertKind(UNUSUAL, 12, TrafficClass.normal, (NOVEL,), find=taught.find, defers=60),
)  # fmt: skip

NOISE_DIGEST = Signature(1990051, "Hourly digest of probing from outside", _SCAN, 3, 3, _SCANNING)
STORM_DIGEST = Signature(1990052, "Hourly digest of an alert storm", _BAD, 1, 1)

VIEWS = {view.name: (kind, view) for kind in KINDS for view in kind.views}
# Every signature, with the name of its kind.
SIGNATURES = {
    **{signature: kind.name for kind in KINDS for signature in kind.signatures},
    **{NOISE_DIGEST: DIGEST, STORM_DIGEST: DIGEST},
}
