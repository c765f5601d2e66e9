"""Plain thresholds, to compare with: Zeek's for scans and guessing, and like ones for floods.

It reads the same records as the detectors, so it shares their view of what failed.
"""

from __future__ import annotations

from collections import defaultdict, deque

from alert_trials.judging import Notice
from wirewren.feature_extraction.schema import SECOND, Opening, Protocol, Records, address_text

SCAN_HOSTS, SCAN_PORTS, SCAN_SECONDS = 25, 15, 300  # for UDP as for TCP
GUESSES, GUESS_SECONDS = 30, 1800
FLOOD_CONNECTIONS, FLOOD_SECONDS, FLOOD_PACKET_RATE = 100, 10, 1000
_SHORT_SSH_BYTES = 5000  # Zeek, too, infers a refused SSH login from sizes
_SUPPRESSION = 3600


def baseline_notices(records: Records) -> list[Notice]:
    raised: list[Notice] = []
    last: dict[tuple[str, str], int] = {}
    windows: dict[object, dict[object, int]] = defaultdict(dict)
    order: dict[object, deque[tuple[int, object]]] = defaultdict(deque)

    def distinct(key: object, value: object, span: int) -> int:
        seen, queue = windows[key], order[key]
        seen[value] = now
        queue.append((now, value))
        while queue[0][0] < now - span:
            then, old = queue.popleft()
            if seen.get(old) == then:
                del seen[old]
        return len(seen)

    def notice(kind: str, identity: str) -> None:
        if now - last.get((kind, identity), -_SUPPRESSION) >= _SUPPRESSION:
            last[kind, identity] = now
            raised.append(Notice(kind, src, dest))

    for number, record in enumerate(records):
        now = int(record["sensor_time"]) // SECOND
        src, dest = address_text(record["src_ip"]), address_text(record["dest_ip"])
        port, failed, first = int(record["dest_port"]), record["failed"], record["revision"] == 0
        connection = src, int(record["src_port"]), int(record["start_time"])
        short_ssh = port == 22 and record["final"] and 0 < record["dst_bytes"] < _SHORT_SSH_BYTES
        for attempt in range(int(record["num_failed_logins"]) or int(short_ssh)):
            if distinct(("guess", src), (connection, attempt), GUESS_SECONDS) >= GUESSES:
                notice("r2l", src)
        if failed and record["src_packet_rate"] >= FLOOD_PACKET_RATE:
            notice("dos", dest)
        is_probe = record["opening"] not in (Opening.rst, Opening.unsolicited, Opening.syn_ack)
        if first and failed and record["src_packets"] and is_probe:
            hosts = distinct(("hosts", src, port), dest, SCAN_SECONDS)
            ports = distinct(("ports", src, dest), port, SCAN_SECONDS)
            if hosts >= SCAN_HOSTS or ports >= SCAN_PORTS:
                notice("probe", src)
        if not record["src_packets"]:
            src, dest = dest, src
        pinged = record["protocol_type"] == Protocol.icmp and record["opening"] != Opening.reply
        floods = first and (failed or pinged) and ("probe", src) not in last
        if floods and distinct(("flood", dest), number, FLOOD_SECONDS) >= FLOOD_CONNECTIONS:
            notice("dos", dest)
    return raised
