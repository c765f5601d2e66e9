"""Prints the dashboard: `python deploy/grafana/build.py > deploy/grafana/wirewren.json`."""

from grafana_foundation_sdk.builders import dashboard, prometheus, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.dashboard import DataSourceRef

SOURCE = DataSourceRef(type_val="prometheus", uid="${source}")


def rate(counter: str, by: str, window: str = "$__rate_interval") -> str:
    return f"sum by ({by}) (rate(wirewren_{counter}[{window}]))"


VERDICTS = 'verdicts_total{detector="ensemble"}'
DRIFT = f"{rate('drift_records_total', 'sensor', '1h')} / {rate(VERDICTS, 'sensor', '1h')}"
ONE_SIDED = " / ".join(
    rate(f"{kind}_connections_total", "sensor", "15m") for kind in ("one_sided", "data")
)
LATENCY = f"histogram_quantile(0.99, {rate('scoring_latency_seconds_bucket', 'le')})"

# Rows of panels: the title, the unit and the query.
ROWS = {
    "Detection": [
        (
            "New alerts an hour",
            "short",
            "sum by (kind) (increase(wirewren_alerts_by_kind_total[1h]))",
        ),
        ("Flagged profiles", "cps", rate("readings_flagged_total", "view")),
        ("Passed over as habit", "cps", rate("suspicions_habitual_total", "sensor")),
        ("Flagged records", "cps", rate('verdicts_total{class!="normal"}', "detector, class")),
        ("Records scored", "cps", rate("records_scored_total", "sensor")),
        ("Drift (1% in training)", "percentunit", DRIFT),
        ("Allowed records", "cps", rate("allowed_records_total", "sensor")),
        ("Models", "short", "max by (sensor, version) (wirewren_model_info)"),
    ],
    "Is any sensor blind?": [
        ("Silence", "s", "time() - max by (sensor) (wirewren_sensor_last_heard_timestamp_seconds)"),
        ("Missing records", "cps", rate("records_missing_total", "sensor")),
        ("One-sided connections", "percentunit", ONE_SIDED),
        ("Neither end at home", "percentunit", "wirewren_homeless_conversations_ratio"),
        ("Packets", "pps", rate("packets_total", "instance")),
        ("Dropped packets", "pps", rate("packets_dropped_total", "instance, interface")),
        ("Skipped packets", "pps", rate("packets_skipped_total", "reason")),
    ],
    "Delivery": [
        ("Spool", "bytes", "max by (instance) (wirewren_spool_bytes)"),
        ("Shed records", "cps", rate("records_shed_total", "instance")),
        ("Consumer lag", "short", "sum by (instance) (wirewren_consumer_lag_messages)"),
        ("Latency, 99th percentile", "s", LATENCY),
        ("Dead letters", "cps", rate("dead_letters_total", "instance")),
        ("Expired messages", "cps", rate("messages_expired_total", "instance")),
        ("Faults", "short", "sum by (part) (wirewren_fault)"),
    ],
    "Archive": [
        ("Archived records", "cps", rate("archive_records_total", "instance")),
        ("Not archived", "cps", rate("archive_records_dropped_total", "instance")),
        ("Size", "bytes", "max by (instance) (wirewren_archive_bytes)"),
    ],
    "Resources": [
        ("Connections", "percentunit", "max by (instance) (wirewren_connection_table_use_ratio)"),
        ("Episodes", "percentunit", "max by (sensor) (wirewren_episode_table_use_ratio)"),
        ("Contacts", "percentunit", "max by (sensor, side) (wirewren_contact_table_use_ratio)"),
        ("Evicted profiles", "cps", rate("profiles_evicted_total", "view")),
        ("Checkpoints", "bytes", "max by (instance) (wirewren_checkpoint_bytes)"),
        ("Evictions", "cps", rate('oddities_total{kind=~"evicted_.*"}', "kind")),
        ("CPU", "percentunit", 'rate(process_cpu_seconds_total{job="wirewren"}[$__rate_interval])'),
        ("Memory", "bytes", 'process_resident_memory_bytes{job="wirewren"}'),
        ("Open files", "short", 'process_open_fds{job="wirewren"}'),
    ],
}


def main() -> None:
    board = dashboard.Dashboard("wirewren").uid("wirewren").refresh("30s").time("now-6h", "now")
    board.with_variable(dashboard.DatasourceVariable("source").label("Source").type("prometheus"))
    for row, panels in ROWS.items():
        board.with_row(dashboard.Row(row))
        for title, unit, query in panels:
            target = prometheus.Dataquery().expr(query).legend_format("__auto").ref_id("A")
            panel = timeseries.Panel().title(title).unit(unit).min(0).span(8).height(7)
            board.with_panel(panel.datasource(SOURCE).with_target(target))
    print(JSONEncoder(sort_keys=True, indent=1).encode(board.build()))


if __name__ == "__main__":
    main()
