"""Records with the verdicts that a test dictates, and judges as simple, for trying episodes."""

import functools
from dataclasses import replace

import numpy as np

from wirewren.daemon.alerts.compose import compose
from wirewren.daemon.detection.episodes.correlator import Correlator, EpisodeReport
from wirewren.daemon.detection.kinds import KINDS, VIEWS
from wirewren.daemon.detection.profiles.view import About
from wirewren.daemon.detection.site import Site
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.feature_extraction.schema import (
    RECORD,
    SECOND,
    DnsResult,
    NameSource,
    Opening,
    Protocol,
    address_halves,
    address_text,
)
from wirewren.feature_extraction.schema.absence import mark_absent
from wirewren.feature_extraction.schema.services import AppProtocol
from wirewren.models.classes import TrafficClass
from wirewren.models.ensemble.scoring import VERDICT
from wirewren.models.model_file import load_model

START = 1_700_000_000
HOUR, DAY = 3600, 86_400
HOST, SERVER, OUTSIDER = "10.0.0.9", "10.0.0.1", "203.0.113.5"
PROBES = 20  # new targets, from which the usual stand-in flags a scan
OF_ONE_HOST = (About.attacker, About.pair, About.victim)
ANSWERED = {"src_packets": 5, "dst_packets": 4, "src_bytes": 200, "dst_bytes": 300}
UDP = {"protocol_type": Protocol.udp, "ip_proto": 17, "opening": Opening.datagram}


@functools.cache
def shipped():
    return load_model(SHIPPED_MODEL)


def flagging(about=OF_ONE_HOST, **sizes):
    """A judge that flags every reading of the named views from a size."""

    def judge(view, readings, columns):
        verdicts = np.zeros(len(readings.heads), VERDICT)
        is_meant = np.take([topic.about in about for topic in view.topics], columns["topic"])
        verdicts["class"] = is_meant & (readings.heads["size"] >= sizes.get(view.name, np.inf))
        verdicts["svm"] = verdicts["class"]
        return verdicts

    return judge


def flagging_all():
    return flagging(tuple(About), **dict.fromkeys(VIEWS, 0))


def small_kinds(limit):
    """The kinds, with room for few profiles."""
    return [
        replace(kind, views=tuple(replace(view, limit=limit) for view in kind.views))
        for kind in KINDS
    ]


def correlator_of(judge=None, site=None, **options):
    return Correlator(site or Site(), judge or flagging(scan=PROBES, guessing=8), **options)


def named(name, source=NameSource.tls):
    """The fields of a record with a name, whose last two labels are its registered domain."""
    domain = ".".join(name.split(".")[-2:])
    stored = np.frombuffer(name.encode().ljust(RECORD["name"].itemsize, b"\0"), np.uint8)
    lengths = {"domain_length": len(domain), "subdomain_length": len(name) - len(domain)}
    return {"name": stored, "name_source": source, **lengths}


def outside(number):
    return f"198.{18 + number // 65536}.{number // 256 % 256}.{number % 256}"


def subject(episode):
    return address_text(episode["key"][:2].view(np.uint64))


class Judged:
    """A list of judged records, to be added to a line at a time."""

    def __init__(self):
        self._records, self._verdicts = [], []

    def add(self, kind, second, src=HOST, dest=SERVER, novel=False, **fields):
        record, verdict = np.zeros(1, RECORD), np.zeros(1, VERDICT)
        time = START * SECOND + round(second * SECOND)
        usual = {"src_port": 1024 + len(self._records) % 60_000, "dest_port": 80, "ip_proto": 6}
        usual |= {"final": 1, "src_packets": 1, "start_time": time, "end_time": time}
        for name, value in (usual | {"sensor_time": time} | fields).items():
            record[name] = value
        mark_absent(record, {"num_accepted_logins"} - fields.keys())
        record["src_ip"], record["dest_ip"] = address_halves(src), address_halves(dest)
        verdict["class"] = verdict["svm"] = TrafficClass[kind]
        verdict["confidence"], verdict["novelty_only"], verdict["sensor"] = 0.9, novel, True
        self._records.append(record)
        self._verdicts.append(verdict)
        return self

    def scan(self, ports, second=0.0, pause=0.01, **fields):
        for number, port in enumerate(ports):
            self.add("probe", second + number * pause, dest_port=port, failed=1, **fields)
        return self

    def talk(self, count=1, second=0.0, pause=60, kind="normal", **fields):
        for number in range(count):
            self.add(kind, second + number * pause, **ANSWERED | fields)
        return self

    def guess(self, count, second=0, pause=1, **fields):
        """Refused logins, each with a new password."""
        usual = {"dest_port": 21, "num_login_attempts": 1, "num_accepted_logins": 0}
        usual |= {"num_failed_logins": 1, "new_secrets": 1, "repeated_accounts": 1}
        return self.talk(count, second, pause, **usual | fields)

    def login(self, second, **fields):
        usual = {"dest_port": 21, "num_login_attempts": 1, "num_accepted_logins": 1, "logged_in": 1}
        return self.talk(1, second, **usual | fields)

    def ask(self, names, second=0, pause=1, **fields):
        usual = {"dest_port": 53, "app_protocol": AppProtocol.dns, "dns_result": DnsResult.nxdomain}
        for number, name in enumerate(names):
            own = named(name, NameSource.question)
            self.talk(1, second + number * pause, **UDP | usual | own | fields)
        return self

    def arrays(self):
        records = np.concatenate(self._records, dtype=RECORD)
        order = np.argsort(records["sensor_time"], kind="stable")
        return records.take(order), np.concatenate(self._verdicts, dtype=VERDICT).take(order)

    def reports(self, correlator=None, until=None):
        """Return copies of every report."""
        correlator = correlator or correlator_of()
        reports = list(map(_copied, correlator.feed(*self.arrays())))
        if until:
            reports += map(_copied, correlator.advance((START + until) * SECOND))
        return reports + list(map(_copied, correlator.finish()))

    def closed(self, correlator=None):
        reports = self.reports(correlator)
        return [r.episode for r in reports if isinstance(r, EpisodeReport) and r.closed]

    def alerts(self, correlator=None, **sizes):
        """The last state of each alert, in the order in which they were raised."""
        correlator = correlator or correlator_of(flagging(**sizes) if sizes else None)
        alerts = (compose(r, shipped(), correlator.site, {}) for r in self.reports(correlator))
        return list({alert.id: alert for alert in alerts}.values())


def _copied(report):
    arrays = {name: part.copy() for name, part in report._asdict().items() if hasattr(part, "copy")}
    return report._replace(**arrays)
