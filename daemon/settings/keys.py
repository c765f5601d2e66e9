"""Every setting, with its default and the words that document it."""

from __future__ import annotations

import ipaddress
import os
import socket
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from wirewren.daemon.detection.site import PRIVATE_NETWORKS, Allowance, Site
from wirewren.daemon.settings.values import (
    LOWER_CASE,
    UPPER_CASE,
    Endpoint,
    File,
    Files,
    HostPort,
    Moment,
    Names,
    Networks,
    NetworkText,
    SensorName,
    Servers,
    Topic,
)
from wirewren.daemon.shipped import SHIPPED_MODEL
from wirewren.feature_extraction.schema import SECOND
from wirewren.feature_extraction.schema.limits import LARGEST, SMALLEST, Limits
from wirewren.models.classes import TrafficClass

MAX_ALLOWANCES = 1000
_LOOPBACK = (ipaddress.ip_network("127.0.0.0/8"), ipaddress.ip_network("::1"))
RELOADED = ("model", "home_networks", "allow", "sensors")  # the rest need a restart


def _state_home() -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(home, "wirewren")


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class AllowEntry(Section):
    """Traffic that is known to be harmless. Every condition given must hold."""

    network: NetworkText | None = Field(default=None, description="Where the traffic comes from.")
    victim: NetworkText | None = Field(default=None, description="Where it goes to.")
    port: int | None = Field(default=None, ge=0, le=65535, description="The port that it goes to.")
    traffic_class: Annotated[Literal["probe", "dos", "r2l", "u2r"], LOWER_CASE] | None = Field(
        default=None, alias="class", description="The class that it is mistaken for."
    )
    expires: Moment | None = Field(
        default=None, description="The last day, or a moment, in traffic time and UTC."
    )
    reason: str = Field(default="", description="A note for people.")

    @model_validator(mode="after")
    def _has_a_condition(self) -> Self:
        if {self.network, self.victim, self.port, self.traffic_class} == {None}:
            raise ValueError("it would allow everything: give network, victim, port or class")
        return self

    def as_allowance(self) -> Allowance:
        return Allowance(
            self.network,
            self.victim,
            self.port,
            TrafficClass[self.traffic_class] if self.traffic_class else None,
            int(self.expires.timestamp()) * SECOND if self.expires else None,
        )


class SensorEntry(Section):
    """What differs for one sensor's traffic."""

    model: File | None = Field(default=None, description="Its model, instead of the common one.")
    home_networks: Networks | None = Field(
        default=None, description="Its own addresses, instead of the common ones."
    )
    allow: list[AllowEntry] = Field(
        default=[], max_length=MAX_ALLOWANCES, description="Its allow list, after the common one."
    )


class KafkaSettings(Section):
    """The broker, for `sensor` and `scorer`, and for `run` if alerts go to a topic."""

    servers: Servers = Field(default=[], description="Brokers to start from, as HOST:PORT.")
    records_topic: Topic = Field(default="wirewren-records", description="From sensors to scorers.")
    alerts_topic: Topic | None = Field(
        default=None, description="If set, alerts also go to this topic."
    )
    dead_letter_topic: Topic = Field(
        default="wirewren-dead-letters", description="Messages that a scorer could not read."
    )
    state_topic: Topic = Field(
        default="wirewren-state", description="Scorers' checkpoints; compacted."
    )
    group: Topic = Field(
        default="wirewren", description="The consumer group that shares the sensors."
    )
    format: Annotated[Literal["arrow", "json"], LOWER_CASE] = Field(
        default="arrow",
        description="What a sensor sends: `arrow` batches, or a `json` message per record.",
    )
    partitions: int = Field(
        default=12, ge=1, le=1000, description="Of the records topic, if wirewren creates it."
    )
    session_seconds: int = Field(
        default=15, ge=6, le=300, description="How long a dead scorer keeps its partitions."
    )
    stall_seconds: int = Field(
        default=120, ge=6, le=3600, description="How long a scorer that is stuck keeps them."
    )
    tls: bool | None = Field(
        default=None,
        description="Encrypt, and verify the broker. On if a certificate or username is set.",
    )
    ca_file: File | None = Field(
        default=None, description="Whom to trust, instead of the system's list."
    )
    certificate_file: File | None = Field(default=None, description="A client certificate, as PEM.")
    key_file: File | None = Field(
        default=None, description="Its key; otherwise the systemd credential `kafka-key`."
    )
    username: str | None = Field(
        default=None, min_length=1, description="Log in by SASL under this name."
    )
    password_file: File | None = Field(
        default=None,
        description="Holds the password; otherwise the systemd credential `kafka-password`.",
    )
    mechanism: Annotated[Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"], UPPER_CASE] = Field(
        default="SCRAM-SHA-512", description="`PLAIN`, `SCRAM-SHA-256` or `SCRAM-SHA-512`."
    )

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        topics = [self.records_topic, self.alerts_topic, self.dead_letter_topic, self.state_topic]
        if len(set(topics)) < len(topics):
            raise ValueError("the topics need different names")
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.key_file and not self.certificate_file:
            raise ValueError("key_file needs a certificate_file")
        if self.tls is False and (self.ca_file or self.certificate_file):
            raise ValueError("certificates are given, but tls is false")
        return self

    @property
    def uses_tls(self) -> bool:
        implied = self.ca_file or self.certificate_file or self.username
        return bool(implied) if self.tls is None else self.tls


def _entries(default: int, what: str) -> int:
    return Field(default, ge=SMALLEST, le=LARGEST, description=what)


class LimitSettings(Section):
    """Entries in the extractor's tables. A full table gives up entries, and counts them."""

    connections: int = _entries(Limits.connections, "Open connections.")
    sources: int = _entries(Limits.sources, "Sources whose recent attempts are counted.")
    destinations: int = _entries(Limits.destinations, "Destinations, likewise.")
    fragmented_datagrams: int = _entries(Limits.fragmented_datagrams, "Unfinished datagrams.")
    reordered_streams: int = _entries(Limits.reordered_streams, "Payloads that wait for a gap.")
    dns_questions: int = _entries(Limits.dns_questions, "DNS questions that wait for an answer.")
    resolved_addresses: int = _entries(Limits.resolved_addresses, "Addresses with a known name.")


class ProgramSettings(Section):
    """What applies to the whole program."""

    sensor: SensorName = Field(
        default_factory=socket.gethostname,
        description="The sensor's name, unique among your sensors. By default, the host's name.",
    )
    interfaces: Names = Field(
        default=[], description="What `run` and `sensor` capture from; `any` for all."
    )
    capture_filter: str | None = Field(
        default=None, description="Capture only this, in tcpdump's syntax."
    )
    promiscuous: bool = Field(
        default=True, description="Also capture frames meant for other hosts."
    )
    follow: File | None = Field(
        default=None, description="Instead of interfaces: a folder of growing Zeek or EVE logs."
    )
    netflow: HostPort | None = Field(
        default=None,
        description="Instead of interfaces: HOST:PORT for NetFlow and IPFIX.",
    )
    netflow_exporters: Networks = Field(
        default_factory=lambda: list(_LOOPBACK),
        description="The networks whose NetFlow and IPFIX are heard. By default, loopback.",
    )
    reorder_seconds: float = Field(
        default=90, ge=0, le=3600, description="How long a live flow waits for earlier ones."
    )
    patterns: Files = Field(default=[], description="Files of more content patterns.")
    home_networks: Networks = Field(
        default_factory=lambda: list(PRIVATE_NETWORKS),
        description="The site's own addresses. Unless it is set, they are the private ranges and "
        "the public addresses that the traffic shows to be the site's.",
    )
    model: File = Field(
        default_factory=lambda: SHIPPED_MODEL, description="By default, the shipped model."
    )
    alerts: Files = Field(
        default=[],
        description="Files for alerts; `-` is standard output, used if nothing else is set.",
    )
    state_dir: File = Field(
        default_factory=_state_home,
        description="Holds the spool, samples and marks. By default, `~/.local/state/wirewren`.",
    )
    metrics: Endpoint | None = Field(
        default=None,
        description="HOST:PORT or `off`. By default 127.0.0.1:19941, and 19942 for `sensor`.",
    )
    spool_megabytes: float = Field(
        default=1024,
        ge=0,
        le=1e6,
        description="The most that a sensor keeps while the broker is away.",
    )
    archive: File | None = Field(
        default=None, description="A folder where `scorer` and `run` keep records as Parquet."
    )
    archive_megabytes: float = Field(
        default=10_240, gt=0, le=1e12, description="The most that the archive holds."
    )
    archive_days: float = Field(
        default=90, gt=0, le=1e6, description="How long it keeps a file, from its writing."
    )
    archive_file_minutes: float = Field(
        default=60, gt=0, le=1440, description="The longest that a record waits for its file."
    )
    drain_seconds: float = Field(
        default=20, ge=0, le=3600, description="How long SIGTERM waits for the broker and archive."
    )
    allow: list[AllowEntry] = Field(
        default=[], max_length=MAX_ALLOWANCES, description="The allow list."
    )
    sensors: dict[SensorName, SensorEntry] = Field(
        default={}, description="Settings for single sensors."
    )
    kafka: KafkaSettings = Field(default_factory=KafkaSettings, description="The broker.")
    limits: LimitSettings = Field(default_factory=LimitSettings, description="Table sizes.")

    @property
    def live_inputs(self) -> list[str]:
        """The keys that name one. A process takes only one."""
        return [key for key in ("interfaces", "follow", "netflow") if getattr(self, key)]

    @property
    def site(self) -> Site:
        return self.site_of(self.sensor)

    def site_of(self, sensor: str) -> Site:
        own = self.sensors.get(sensor) or SensorEntry()
        networks = self.home_networks if own.home_networks is None else own.home_networks
        return Site(networks, [entry.as_allowance() for entry in self.allow + own.allow])

    def model_of(self, sensor: str) -> Path:
        return (sensor in self.sensors and self.sensors[sensor].model) or self.model
