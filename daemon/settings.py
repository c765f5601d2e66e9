"""Settings. Flags override `WIREWREN_*` variables, which override the TOML file."""

from __future__ import annotations

import difflib
import ipaddress
import os
import socket
import tomllib
from datetime import UTC, date, datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict

from wirewren.daemon.site import PRIVATE_NETWORKS, Allowance, Network, Site
from wirewren.feature_extraction.errors import InputError
from wirewren.feature_extraction.schema import SECOND
from wirewren.models.classes import TrafficClass

MAX_ALLOWANCES = 1000


def _network(value: object) -> Network:
    return ipaddress.ip_network(str(value).strip(), strict=False)


def _listed(value: object) -> object:
    """A variable or a flag gives a list as text with commas."""
    parts = [value] if isinstance(value, str) else value
    if isinstance(parts, list):
        return [item for part in parts for item in str(part).split(",")]
    return parts


def _moment(value: object) -> datetime:
    """A day lasts to its end, and a time without a zone is UTC."""
    if isinstance(value, str):
        value = (datetime if len(value) > len("2027-01-31") else date).fromisoformat(value)
    if isinstance(value, datetime):
        return value if value.tzinfo else value.replace(tzinfo=UTC)
    if isinstance(value, date) and value < date.max:
        return datetime.combine(value + timedelta(days=1), time(), UTC)
    raise ValueError("give a date such as 2027-01-31")


def _state_home() -> Path:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111
    return Path(home, "wirewren")


NetworkText = Annotated[Network, PlainValidator(_network)]


class AllowEntry(BaseModel):
    """Traffic that is known to be harmless. Every condition given must hold."""

    model_config = ConfigDict(extra="forbid")

    network: NetworkText | None = Field(None, description="Where the traffic comes from.")
    victim: NetworkText | None = Field(None, description="Where it goes to.")
    port: int | None = Field(None, ge=0, le=65535, description="The port that it goes to.")
    traffic_class: Literal["probe", "dos", "r2l", "u2r"] | None = Field(
        None, alias="class", description="The class that it is mistaken for."
    )
    expires: Annotated[datetime, PlainValidator(_moment)] | None = Field(
        None, description="The last day, or a moment, in traffic time and UTC."
    )
    reason: str = Field("", description="A note for people.")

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


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="WIREWREN_", extra="forbid")

    sensor: str = Field(default_factory=socket.gethostname, description="The sensor's name.")
    home_networks: Annotated[list[NetworkText], NoDecode, BeforeValidator(_listed)] = Field(
        default_factory=lambda: list(PRIVATE_NETWORKS), description="The site's own addresses."
    )
    allow: list[AllowEntry] = Field([], max_length=MAX_ALLOWANCES, description="The allow list.")
    state_dir: Path = Field(
        default_factory=_state_home, description="Where alerts' samples and marks are kept."
    )

    @property
    def site(self) -> Site:
        return Site(self.home_networks, [entry.as_allowance() for entry in self.allow])


def load_settings(config: Path | None = None, **flags: object) -> Settings:
    """Read the three sources. A flag of None was not given."""
    try:
        from_file = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
    except ValueError as error:
        raise InputError(f"{config}: {error}") from None
    from_environment = EnvSettingsSource(Settings)()
    from_flags = {name: value for name, value in flags.items() if value is not None}
    try:
        return Settings.model_validate(from_file | from_environment | from_flags)
    except ValidationError as error:
        fault = error.errors()[0]
        key = str(fault["loc"][0])
        source = f"WIREWREN_{key.upper()}" if key in from_environment else config
        raise InputError(
            f"{'command line' if key in from_flags else source}: {_explain(fault)}"
        ) from None


def _explain(fault: Any) -> str:
    place = " ".join(f"entry {p + 1}" if isinstance(p, int) else str(p) for p in fault["loc"])
    if fault["type"] != "extra_forbidden":
        return f"{place}: {fault['msg'].removeprefix('Value error, ')}"
    fields = (Settings if len(fault["loc"]) == 1 else AllowEntry).model_fields
    keys = [field.alias or name for name, field in fields.items()]
    nearest = difflib.get_close_matches(str(fault["loc"][-1]), keys, n=1, cutoff=0)[0]
    return f"{place}: no such setting; did you mean {nearest}?"
