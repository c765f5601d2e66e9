"""Every metric. Label values come from the code, the settings or a sensor's name, never traffic."""

from __future__ import annotations

from enum import Enum
from typing import NamedTuple

PREFIX = "wirewren_"
DRIFT_BASELINE = 0.01  # the share of normal training records that count as drift
LATENCY = "scoring_latency_seconds"
LATENCY_MEANING = "From a batch's making to its verdicts, on the two hosts' clocks."
LATENCY_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600)


class Description(NamedTuple):
    roles: str
    meaning: str
    labels: tuple[str, ...] = ()


class Sample(NamedTuple):
    metric: Metric
    value: float
    labels: tuple[str, ...]


def _of(roles: str, meaning: str, *labels: str) -> Description:
    return Description(roles, meaning, labels)


def _per_sensor(meaning: str, *labels: str) -> Description:
    return Description(_SCORING, meaning, ("sensor", *labels))


_ALL, _CAPTURING, _SCORING = "all", "sensor, run", "scorer, run"
_READING_FLOWS, _COLLECTING = "with flow logs or `netflow`", "with `netflow`"
_FOLLOWING, _READING_ZEEK = "with `--follow`", "with Zeek's JSON in Kafka"
_ARCHIVING = "scorer, run, with an archive"


class Metric(Enum):
    """A name that ends in `_total` is a counter; the others are gauges."""

    build_info = _of(_ALL, "Always 1.", "role", "version")
    fault = _of(_ALL, "1 while a part is out of order. The log and /ready say why.", "part")
    last_turn_timestamp_seconds = _of(_ALL, "When the slowest work loop last came round.")
    reloads_total = _of(_ALL, "Reloads, done or refused.", "result")
    last_reload_successful = _of(_ALL, "0 if the latest reload was refused.")

    packets_total = _of(_CAPTURING, "Packets read.")
    packets_dropped_total = _of(_CAPTURING, "Packets that the kernel dropped.", "interface")
    packets_skipped_total = _of(_CAPTURING, "Packets that belong in no record.", "reason")
    interface_up = _of(_CAPTURING, "1 while the interface is up.", "interface")
    interface_outages_total = _of(_CAPTURING, "Times it went down or away.", "interface")
    oddities_total = _of(_CAPTURING, "Evictions from full tables, and odd traffic.", "kind")
    connection_table_use_ratio = _of(_CAPTURING, "Open connections, as a share of their limit.")
    flows_total = _of(_READING_FLOWS, "Flows read from logs or NetFlow.")
    flows_waiting = _of(_READING_FLOWS, "Flows that wait to be put in order.")
    log_rows_refused_total = _of(_FOLLOWING, "Rows of logs that could not be read.")
    logs_followed = _of(_FOLLOWING, "Files under the folder that are Zeek or EVE logs.")
    log_files_lost_total = _of(_FOLLOWING, "Logs whose rest could not be read.")
    records_made_total = _of(_CAPTURING, "Records made, interim ones included.")

    netflow_datagrams_total = _of(_COLLECTING, "Datagrams received.")
    netflow_datagrams_refused_total = _of(_COLLECTING, "Those from outside `netflow_exporters`.")
    netflow_datagrams_dropped_total = _of(
        _COLLECTING, "Datagrams that the `kernel` or the `queue` had no room for.", "place"
    )
    netflow_queue_use_ratio = _of(_COLLECTING, "Undecoded datagrams, as a share of their room.")
    netflow_records_total = _of(_COLLECTING, "Flow records decoded.")
    netflow_waiting_sets = _of(_COLLECTING, "Data sets that wait for their template.")
    netflow_lost_total = _of(_COLLECTING, "What never came, or could not be read.", "kind")

    records_delivered_total = _of("sensor", "Records that the broker has acknowledged.")
    records_shed_total = _of(
        _CAPTURING, "Records lost to a full queue or spool, or to a damaged spool file."
    )
    spool_bytes = _of("sensor", "What waits for the broker.")
    spool_limit_bytes = _of("sensor", "The most that may wait.")

    assigned_partitions = _of("scorer", "Partitions of the records topic that this scorer has.")
    consumer_lag_messages = _of("scorer", "Messages not yet read.", "partition")
    dead_letters_total = _of("scorer", "Messages that could not be read.")
    messages_expired_total = _of("scorer", "Messages that Kafka deleted before they were scored.")
    partition_resets_total = _of("scorer", "Times a partition was found created anew or truncated.")
    checkpoints_total = _of(_SCORING, "Checkpoints stored: in Kafka, or by `run` in its file.")
    checkpoint_bytes = _of(_SCORING, "The size of the latest checkpoints, of all its partitions.")
    checkpoint_pause_seconds = _of(
        _SCORING, "The longest that scoring has waited for a state's copy."
    )
    checkpoints_lost_total = _of(_SCORING, "Checkpoints found damaged or missing.")
    zeek_flows_total = _of(_READING_ZEEK, "Flows read from Zeek's JSON in the topic.", "sensor")
    zeek_late_flows_total = _of(_READING_ZEEK, "Those too late to be put in order.", "sensor")

    model_info = _per_sensor("Always 1; names the model that judges the sensor.", "version")
    sensor_last_heard_timestamp_seconds = _per_sensor("When its latest batch or heartbeat came.")
    sensor_streaming = _per_sensor("1, or 0 once its capture file has ended.")
    sensor_name_clash = _per_sensor("1 while two live sensors send under this name.")
    records_scored_total = _per_sensor("Records taken in.")
    records_repeated_total = _per_sensor("Records that came again, and were dropped.")
    records_missing_total = _per_sensor("Records that the sensor made, but that never came.")
    sensor_gaps_total = _per_sensor("Gaps in its batches, where records were missing.")
    data_connections_total = _per_sensor("Finished TCP connections that carried data.")
    one_sided_connections_total = _per_sensor("Those of them with packets in one direction only.")
    homeless_conversations_ratio = _per_sensor(
        "The share of its latest conversations with neither end at home."
    )
    verdicts_total = _per_sensor(
        "Verdicts on TCP, UDP and ICMP connections, before the allow list.", "detector", "class"
    )
    drift_records_total = _per_sensor(
        f"Verdicts with a score that only {DRIFT_BASELINE:.0%} of normal training records passed."
    )
    readings_total = _per_sensor("Readings of profiles that were judged.", "view")
    readings_flagged_total = _per_sensor("Those that were judged an attack.", "view")
    suspicions_habitual_total = _per_sensor("Those of them that were passed over as a habit.")
    allowed_records_total = _per_sensor("Connections that the allow list covered.")
    alerts_total = _per_sensor("New alerts, without their updates.", "class")
    alerts_by_kind_total = _per_sensor("The same, by their kind.", "kind")
    contact_table_use_ratio = _per_sensor(
        "Remembered contacts of `inside` or `outside` sources, as a share of their room.", "side"
    )
    profiles_evicted_total = _per_sensor(
        "Profiles given up while in use, for want of room.", "view"
    )
    episode_table_use_ratio = _per_sensor("The fullest pool of episodes, as a share of its limit.")
    episodes_evicted_total = _per_sensor("Episodes or refused logins given up for want of room.")
    sensors_evicted_total = _of("scorer", "Sensors or captures ended because of their number.")
    alerts_waiting = _of(_SCORING, "Alerts that a file has not yet taken.")
    alerts_dropped_total = _of(_SCORING, "Alerts that `run` dropped after an output had failed.")

    archive_records_total = _of(_ARCHIVING, "Records put into the archive.")
    archive_records_repeated_total = _of(_ARCHIVING, "Records that it already had.")
    archive_records_dropped_total = _of(
        _ARCHIVING, "Records lost to a full, failing or slow disk, or to a damaged journal."
    )
    archive_files_total = _of(_ARCHIVING, "Parquet files written.")
    archive_files_deleted_total = _of(
        _ARCHIVING, "Files deleted for `age`, for `size`, or as a `flood`.", "reason"
    )
    archive_bytes = _of(_ARCHIVING, "What the archive holds, from all who share it.")
    archive_limit_bytes = _of(_ARCHIVING, "The most that it may hold.")

    def sample(self, value: float, *labels: str) -> Sample:
        return Sample(self, float(value), labels)

    @property
    def is_counter(self) -> bool:
        return self.name.endswith("_total")
