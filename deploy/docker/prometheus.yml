global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - /etc/prometheus/rules.yml

scrape_configs:
  - job_name: wirewren
    static_configs:
      - targets: ["scorer:19941"] # add each sensor's --metrics address
