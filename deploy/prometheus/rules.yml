groups:
  - name: wirewren
    rules:
      # Left out below 100 connections, where a few would decide it.
      - record: wirewren:one_sided_connections:ratio
        expr: >-
          sum by (sensor) (increase(wirewren_one_sided_connections_total[15m]))
          / (sum by (sensor) (increase(wirewren_data_connections_total[15m])) >= 100)

      # 1 or less for traffic like the model's normal training traffic, of which 1% counts as drift.
      - record: wirewren:drift:ratio
        expr: >-
          sum by (sensor) (rate(wirewren_drift_records_total[1h]))
          / (sum by (sensor) (rate(wirewren_verdicts_total{detector="ensemble"}[1h])) > 0)
          / 0.01

      # Every counter of lost or evicted data, with its name in a label.
      - record: wirewren:lost:total
        expr: >-
          label_replace(
          {__name__=~"wirewren_(.*_(dropped|refused|shed|expired|evicted|missing|lost|deleted|gaps|resets)|dead_letters|oddities)_total"},
          "counter", "$1", "__name__", "(.*)")

      # What was lost in the last 15 minutes. increase() alone would miss a loss before the first
      # scrape: of a new series, or of a restarted process whose count is the same as before.
      - record: wirewren:lost:recent
        expr: >-
          (wirewren:lost:total unless wirewren:lost:total offset 15m)
          or (wirewren:lost:total and on (instance) time() - process_start_time_seconds < 900)
          or increase(wirewren:lost:total[15m])

      - alert: WirewrenDown
        expr: up{job="wirewren"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer."

      - alert: WirewrenStuck
        expr: time() - wirewren_last_turn_timestamp_seconds > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The work loop of {{ $labels.instance }} stands still."

      - alert: WirewrenFault
        expr: wirewren_fault == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.part }} of {{ $labels.instance }} is out of order; /ready says why."

      - alert: WirewrenSensorSilent
        expr: >-
          time() - max by (sensor) (wirewren_sensor_last_heard_timestamp_seconds and
          wirewren_sensor_streaming == 1) > 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No batch or heartbeat comes from {{ $labels.sensor }}."

      - alert: WirewrenSensorGaps
        expr: >-
          sum by (sensor)
          (wirewren:lost:recent{counter=~"wirewren_sensor_gaps_total|wirewren_records_missing_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records of {{ $labels.sensor }} never reached a scorer."

      - alert: WirewrenOneSidedTraffic
        expr: wirewren:one_sided_connections:ratio > 0.3
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.sensor }} sees one direction only; check its mirror port or tap."

      - alert: WirewrenHomeUnknown
        expr: wirewren_homeless_conversations_ratio > 0.5
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Most conversations at {{ $labels.sensor }} have neither end at home; set home_networks."

      - alert: WirewrenNoPackets
        expr: rate(wirewren_packets_total[10m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} captures nothing."

      - alert: WirewrenPacketsDropped
        expr: >-
          sum without (interface) (rate(wirewren_packets_dropped_total[5m])) > 0.01 *
          rate(wirewren_packets_total[5m])
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} drops over 1% of its packets."

      - alert: WirewrenSpoolFilling
        expr: wirewren_spool_bytes > 0.5 * wirewren_spool_limit_bytes
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The spool of {{ $labels.instance }} is over half full."

      - alert: WirewrenRecordsShed
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_records_shed_total"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has dropped records."

      - alert: WirewrenAlertsDropped
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_alerts_dropped_total"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has dropped alerts."

      - alert: WirewrenLogsUnreadable
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter=~"wirewren_log_rows_refused_total|wirewren_log_files_lost_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has passed over bad rows or a damaged log; its own log names them."

      - alert: WirewrenNetflowDropped
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_netflow_datagrams_dropped_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} had no room for some NetFlow datagrams ({{ $labels.place }})."

      - alert: WirewrenNetflowLost
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_netflow_lost_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "Some NetFlow never reached {{ $labels.instance }}, or could not be read ({{ $labels.kind }})."

      - alert: WirewrenExporterRefused
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_netflow_datagrams_refused_total"}) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} ignores datagrams from outside netflow_exporters; its log names the senders."

      - alert: WirewrenArchiveIncomplete
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_archive_records_dropped_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} could not archive some records."

      - alert: WirewrenPacketsLost
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_packets_dropped_total"}) > 0
        labels: {severity: info}
        annotations:
          summary: "The kernel dropped some packets at {{ $labels.instance }}."

      - alert: WirewrenMessagesExpired
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_messages_expired_total"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "Kafka deleted messages before {{ $labels.instance }} scored them; raise the retention."

      - alert: WirewrenTopicReset
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_partition_resets_total"}) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} found the records topic created anew or truncated; what was unread is lost."

      - alert: WirewrenCheckpointLost
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_checkpoints_lost_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} lost open episodes with a damaged or missing checkpoint."

      - alert: WirewrenTableEvictions
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_oddities_total", kind=~"(evicted|shortened|dropped)_.*"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "A full table of {{ $labels.instance }} evicts entries ({{ $labels.kind }}); see [limits]."

      - alert: WirewrenEpisodesEvicted
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_episodes_evicted_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} ended episodes of {{ $labels.sensor }} early, because their table was full."

      - alert: WirewrenProfilesEvicted
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_profiles_evicted_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gave up {{ $labels.view }} profiles of {{ $labels.sensor }}, because their table was full."

      - alert: WirewrenSensorsEvicted
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_sensors_evicted_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has too many sensors or captures in one partition, and ended some."

      - alert: WirewrenArchiveTrimmed
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_archive_files_deleted_total", reason!="age"}) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.instance }} deleted archive files before their time; raise archive_megabytes."

      - alert: WirewrenSensorNameClash
        expr: max by (sensor) (wirewren_sensor_name_clash) == 1
        labels: {severity: warning}
        annotations:
          summary: "Two live sensors are named {{ $labels.sensor }}; give each its own name."

      - alert: WirewrenScorerBehind
        expr: sum without (partition) (wirewren_consumer_lag_messages) > 1000
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} falls behind; add a scorer."

      - alert: WirewrenDeadLetters
        expr: >-
          sum without (counter)
          (wirewren:lost:recent{counter="wirewren_dead_letters_total"}) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} got messages that it cannot read."

      - alert: WirewrenTableFull
        expr: wirewren_connection_table_use_ratio > 0.95
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The connection table of {{ $labels.instance }} stays full; raise limits.connections."

      - alert: WirewrenReloadRefused
        expr: wirewren_last_reload_successful == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} runs on old settings, and would fail to restart."

      - alert: WirewrenDrift
        expr: wirewren:drift:ratio > 10
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "Traffic at {{ $labels.sensor }} is unlike the model's; consider wirewren learn."
