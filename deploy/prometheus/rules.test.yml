# promtool test rules rules.test.yml
# Each rule sees a sick subject and a well one, and must fire for the sick one alone.
# A counter of losses is sick when it rises, and also when it first appears above 0.
rule_files: [rules.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{instance="sick", job="wirewren"}', values: 0x9}
      - {series: 'up{instance="well", job="wirewren"}', values: 1x9}
    alert_rule_test:
      - alertname: WirewrenDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, job: wirewren}
            exp_annotations:
              summary: "sick does not answer."

  - interval: 1m
    input_series:
      - {series: 'wirewren_last_turn_timestamp_seconds{instance="sick"}', values: 0x9}
      - {series: 'wirewren_last_turn_timestamp_seconds{instance="well"}', values: 0+60x9}
    alert_rule_test:
      - alertname: WirewrenStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: "The work loop of sick stands still."

  - interval: 1m
    input_series:
      - {series: 'wirewren_fault{instance="sick", part="spool"}', values: 1x9}
      - {series: 'wirewren_fault{instance="well", part="spool"}', values: 1 1 1 0x6}
    alert_rule_test:
      - alertname: WirewrenFault
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick, part: spool}
            exp_annotations:
              summary: "The spool of sick is out of order; /ready says why."

  - interval: 1m
    input_series:
      - {series: 'wirewren_sensor_last_heard_timestamp_seconds{sensor="sick"}', values: 0x9}
      - {series: 'wirewren_sensor_last_heard_timestamp_seconds{sensor="well"}', values: 0+60x9}
      - {series: 'wirewren_sensor_streaming{sensor="sick"}', values: 1x9}
      - {series: 'wirewren_sensor_streaming{sensor="well"}', values: 1x9}
      - {series: 'wirewren_sensor_last_heard_timestamp_seconds{sensor="finished"}', values: 0x9}
      - {series: 'wirewren_sensor_streaming{sensor="finished"}', values: 0x9}
    alert_rule_test:
      - alertname: WirewrenSensorSilent
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical, sensor: sick}
            exp_annotations:
              summary: "No batch or heartbeat comes from sick."

  - interval: 1m
    input_series:
      - {series: 'wirewren_records_missing_total{sensor="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_sensor_gaps_total{sensor="new"}', values: _x18 1x3}
      - {series: 'wirewren_sensor_gaps_total{sensor="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenSensorGaps
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, sensor: sick}
            exp_annotations:
              summary: "Records of sick never reached a scorer."
          - exp_labels: {severity: warning, sensor: new}
            exp_annotations:
              summary: "Records of new never reached a scorer."

  - interval: 1m
    input_series:
      - {series: 'wirewren_one_sided_connections_total{sensor="sick"}', values: 0+90x30}
      - {series: 'wirewren_one_sided_connections_total{sensor="well"}', values: 0+5x30}
      - {series: 'wirewren_data_connections_total{sensor="sick"}', values: 0+100x30}
      - {series: 'wirewren_data_connections_total{sensor="well"}', values: 0+100x30}
    alert_rule_test:
      - alertname: WirewrenOneSidedTraffic
        eval_time: 25m
        exp_alerts:
          - exp_labels: {severity: warning, sensor: sick}
            exp_annotations:
              summary: "sick sees one direction only; check its mirror port or tap."

  - interval: 1m
    input_series:
      - {series: 'wirewren_homeless_conversations_ratio{sensor="public"}', values: 0.9x70}
      - {series: 'wirewren_homeless_conversations_ratio{sensor="learned"}', values: 0.9x10 0.01x60}
    alert_rule_test:
      - alertname: WirewrenHomeUnknown
        eval_time: 65m
        exp_alerts:
          - exp_labels: {severity: warning, sensor: public}
            exp_annotations:
              summary: "Most conversations at public have neither end at home; set home_networks."

  - interval: 1m
    input_series:
      - {series: 'wirewren_packets_total{instance="sick"}', values: 7x20}
      - {series: 'wirewren_packets_total{instance="well"}', values: 0+1x20}
    alert_rule_test:
      - alertname: WirewrenNoPackets
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick captures nothing."

  - interval: 1m
    input_series:
      - {series: 'wirewren_packets_dropped_total{instance="sick", interface="eth0"}', values: 0+50x15}
      - {series: 'wirewren_packets_dropped_total{instance="well", interface="eth0"}', values: 0+1x15}
      - {series: 'wirewren_packets_total{instance="sick"}', values: 0+1000x15}
      - {series: 'wirewren_packets_total{instance="well"}', values: 0+1000x15}
    alert_rule_test:
      - alertname: WirewrenPacketsDropped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick drops over 1% of its packets."

  - interval: 1m
    input_series:
      - {series: 'wirewren_spool_bytes{instance="sick"}', values: 60x9}
      - {series: 'wirewren_spool_bytes{instance="well"}', values: 40x9}
      - {series: 'wirewren_spool_limit_bytes{instance="sick"}', values: 100x9}
      - {series: 'wirewren_spool_limit_bytes{instance="well"}', values: 100x9}
    alert_rule_test:
      - alertname: WirewrenSpoolFilling
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "The spool of sick is over half full."

  - interval: 1m
    input_series:
      - {series: 'wirewren_records_shed_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_records_shed_total{instance="new"}', values: _x18 1x3}
      - {series: 'wirewren_records_shed_total{instance="well"}', values: 9x21}
      - {series: 'wirewren_records_shed_total{instance="restarted"}', values: 9x21}
      - {series: 'process_start_time_seconds{instance="restarted"}', values: 0x17 1050x3}
      - {series: 'process_start_time_seconds{instance="well"}', values: 0x21}
    alert_rule_test:
      - alertname: WirewrenRecordsShed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: "sick has dropped records."
          - exp_labels: {severity: critical, instance: new}
            exp_annotations:
              summary: "new has dropped records."
          - exp_labels: {severity: critical, instance: restarted}
            exp_annotations:
              summary: "restarted has dropped records."

  - interval: 1m
    input_series:
      - {series: 'wirewren_alerts_dropped_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_alerts_dropped_total{instance="new"}', values: _x18 1x3}
      - {series: 'wirewren_alerts_dropped_total{instance="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenAlertsDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: "sick has dropped alerts."
          - exp_labels: {severity: critical, instance: new}
            exp_annotations:
              summary: "new has dropped alerts."

  - interval: 1m
    input_series:
      - {series: 'wirewren_log_rows_refused_total{instance="sick"}', values: 0+1x9}
      - {series: 'wirewren_log_files_lost_total{instance="new"}', values: _x4 1x4}
      - {series: 'wirewren_log_rows_refused_total{instance="well"}', values: 0x9}
    alert_rule_test:
      - alertname: WirewrenLogsUnreadable
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick has passed over bad rows or a damaged log; its own log names them."
          - exp_labels: {severity: warning, instance: new}
            exp_annotations:
              summary: "new has passed over bad rows or a damaged log; its own log names them."

  - interval: 1m
    input_series:
      - {series: 'wirewren_netflow_datagrams_dropped_total{instance="sick", place="kernel"}', values: 0x17 9x3}
      - {series: 'wirewren_netflow_datagrams_dropped_total{instance="well", place="kernel"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenNetflowDropped
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, place: kernel}
            exp_annotations:
              summary: "sick had no room for some NetFlow datagrams (kernel)."

  - interval: 1m
    input_series:
      - {series: 'wirewren_netflow_lost_total{instance="sick", kind="missed_records"}', values: 0x17 9x3}
      - {series: 'wirewren_netflow_lost_total{instance="well", kind="missed_records"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenNetflowLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, kind: missed_records}
            exp_annotations:
              summary: "Some NetFlow never reached sick, or could not be read (missed_records)."

  - interval: 1m
    input_series:
      - {series: 'wirewren_netflow_datagrams_refused_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_netflow_datagrams_refused_total{instance="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenExporterRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick}
            exp_annotations:
              summary: "sick ignores datagrams from outside netflow_exporters; its log names the senders."

  - interval: 1m
    input_series:
      - {series: 'wirewren_archive_records_dropped_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_archive_records_dropped_total{instance="new"}', values: _x18 1x3}
      - {series: 'wirewren_archive_records_dropped_total{instance="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenArchiveIncomplete
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick could not archive some records."
          - exp_labels: {severity: warning, instance: new}
            exp_annotations:
              summary: "new could not archive some records."

  - interval: 1m
    input_series:
      - {series: 'wirewren_packets_dropped_total{instance="sick", interface="eth0"}', values: 0x17 9x3}
      - {series: 'wirewren_packets_dropped_total{instance="new", interface="eth0"}', values: _x18 1x3}
      - {series: 'wirewren_packets_dropped_total{instance="well", interface="eth0"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenPacketsLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick, interface: eth0}
            exp_annotations:
              summary: "The kernel dropped some packets at sick."
          - exp_labels: {severity: info, instance: new, interface: eth0}
            exp_annotations:
              summary: "The kernel dropped some packets at new."

  - interval: 1m
    input_series:
      - {series: 'wirewren_messages_expired_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_messages_expired_total{instance="new"}', values: _x18 1x3}
      - {series: 'wirewren_messages_expired_total{instance="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenMessagesExpired
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: "Kafka deleted messages before sick scored them; raise the retention."
          - exp_labels: {severity: critical, instance: new}
            exp_annotations:
              summary: "Kafka deleted messages before new scored them; raise the retention."

  - interval: 1m
    input_series:
      - {series: 'wirewren_partition_resets_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_partition_resets_total{instance="new"}', values: _x18 1x3}
      - {series: 'wirewren_partition_resets_total{instance="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenTopicReset
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, instance: sick}
            exp_annotations:
              summary: "sick found the records topic created anew or truncated; what was unread is lost."
          - exp_labels: {severity: critical, instance: new}
            exp_annotations:
              summary: "new found the records topic created anew or truncated; what was unread is lost."

  - interval: 1m
    input_series:
      - {series: 'wirewren_checkpoints_lost_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_checkpoints_lost_total{instance="new"}', values: _x18 1x3}
      - {series: 'wirewren_checkpoints_lost_total{instance="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenCheckpointLost
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick lost open episodes with a damaged or missing checkpoint."
          - exp_labels: {severity: warning, instance: new}
            exp_annotations:
              summary: "new lost open episodes with a damaged or missing checkpoint."

  - interval: 1m
    input_series:
      - {series: 'wirewren_oddities_total{instance="sick", kind="evicted_sources"}', values: 0x17 9x3}
      - {series: 'wirewren_oddities_total{instance="new", kind="evicted_sources"}', values: _x18 1x3}
      - {series: 'wirewren_oddities_total{instance="well", kind="evicted_sources"}', values: 9x21}
      - {series: 'wirewren_oddities_total{instance="well", kind="stray_packets"}', values: 0+1x21}
    alert_rule_test:
      - alertname: WirewrenTableEvictions
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, kind: evicted_sources}
            exp_annotations:
              summary: "A full table of sick evicts entries (evicted_sources); see [limits]."
          - exp_labels: {severity: warning, instance: new, kind: evicted_sources}
            exp_annotations:
              summary: "A full table of new evicts entries (evicted_sources); see [limits]."

  - interval: 1m
    input_series:
      - {series: 'wirewren_episodes_evicted_total{instance="sick", sensor="north"}', values: 0x17 9x3}
      - {series: 'wirewren_episodes_evicted_total{instance="new", sensor="north"}', values: _x18 1x3}
      - {series: 'wirewren_episodes_evicted_total{instance="well", sensor="north"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenEpisodesEvicted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, sensor: north}
            exp_annotations:
              summary: "sick ended episodes of north early, because their table was full."
          - exp_labels: {severity: warning, instance: new, sensor: north}
            exp_annotations:
              summary: "new ended episodes of north early, because their table was full."

  - interval: 1m
    input_series:
      - {series: 'wirewren_profiles_evicted_total{instance="sick", sensor="north", view="scan"}', values: 0x17 9x3}
      - {series: 'wirewren_profiles_evicted_total{instance="well", sensor="north", view="scan"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenProfilesEvicted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick, sensor: north, view: scan}
            exp_annotations:
              summary: "sick gave up scan profiles of north, because their table was full."

  - interval: 1m
    input_series:
      - {series: 'wirewren_sensors_evicted_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_sensors_evicted_total{instance="new"}', values: _x18 1x3}
      - {series: 'wirewren_sensors_evicted_total{instance="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenSensorsEvicted
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick has too many sensors or captures in one partition, and ended some."
          - exp_labels: {severity: warning, instance: new}
            exp_annotations:
              summary: "new has too many sensors or captures in one partition, and ended some."

  - interval: 1m
    input_series:
      - {series: 'wirewren_archive_files_deleted_total{instance="sick", reason="size"}', values: 0x17 9x3}
      - {series: 'wirewren_archive_files_deleted_total{instance="new", reason="size"}', values: _x18 1x3}
      - {series: 'wirewren_archive_files_deleted_total{instance="well", reason="size"}', values: 9x21}
      - {series: 'wirewren_archive_files_deleted_total{instance="well", reason="age"}', values: 0+1x21}
    alert_rule_test:
      - alertname: WirewrenArchiveTrimmed
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: info, instance: sick, reason: size}
            exp_annotations:
              summary: "sick deleted archive files before their time; raise archive_megabytes."
          - exp_labels: {severity: info, instance: new, reason: size}
            exp_annotations:
              summary: "new deleted archive files before their time; raise archive_megabytes."

  - interval: 1m
    input_series:
      - {series: 'wirewren_sensor_name_clash{sensor="sick"}', values: 1x9}
      - {series: 'wirewren_sensor_name_clash{sensor="well"}', values: 0x9}
    alert_rule_test:
      - alertname: WirewrenSensorNameClash
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: warning, sensor: sick}
            exp_annotations:
              summary: "Two live sensors are named sick; give each its own name."

  - interval: 1m
    input_series:
      - {series: 'wirewren_consumer_lag_messages{instance="sick", partition="0"}', values: 5000x15}
      - {series: 'wirewren_consumer_lag_messages{instance="well", partition="0"}', values: 5000x5 0x9}
    alert_rule_test:
      - alertname: WirewrenScorerBehind
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick falls behind; add a scorer."

  - interval: 1m
    input_series:
      - {series: 'wirewren_dead_letters_total{instance="sick"}', values: 0x17 9x3}
      - {series: 'wirewren_dead_letters_total{instance="new"}', values: _x18 1x3}
      - {series: 'wirewren_dead_letters_total{instance="well"}', values: 9x21}
    alert_rule_test:
      - alertname: WirewrenDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick got messages that it cannot read."
          - exp_labels: {severity: warning, instance: new}
            exp_annotations:
              summary: "new got messages that it cannot read."

  - interval: 1m
    input_series:
      - {series: 'wirewren_connection_table_use_ratio{instance="sick"}', values: 1x40}
      - {series: 'wirewren_connection_table_use_ratio{instance="well"}', values: 1x10 0.2x29}
    alert_rule_test:
      - alertname: WirewrenTableFull
        eval_time: 35m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "The connection table of sick stays full; raise limits.connections."

  - interval: 1m
    input_series:
      - {series: 'wirewren_last_reload_successful{instance="sick"}', values: 0x9}
      - {series: 'wirewren_last_reload_successful{instance="well"}', values: 1x9}
    alert_rule_test:
      - alertname: WirewrenReloadRefused
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, instance: sick}
            exp_annotations:
              summary: "sick runs on old settings, and would fail to restart."

  - interval: 1m
    input_series:
      - {series: 'wirewren_drift_records_total{sensor="sick"}', values: 0+200x400}
      - {series: 'wirewren_drift_records_total{sensor="well"}', values: 0+10x400}
      - {series: 'wirewren_verdicts_total{sensor="sick", detector="ensemble"}', values: 0+1000x400}
      - {series: 'wirewren_verdicts_total{sensor="well", detector="ensemble"}', values: 0+1000x400}
    alert_rule_test:
      - alertname: WirewrenDrift
        eval_time: 370m
        exp_alerts:
          - exp_labels: {severity: info, sensor: sick}
            exp_annotations:
              summary: "Traffic at sick is unlike the model's; consider wirewren learn."
