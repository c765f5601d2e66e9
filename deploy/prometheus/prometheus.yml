# Copy the job and the rule file into your own settings. The rules expect this job name.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - rules.yml

scrape_configs:
  - job_name: wirewren
    static_configs:
      - targets:
          - 127.0.0.1:19941 # scorer, or run
          - 127.0.0.1:19942 # sensor
