apiVersion: 1
providers:
  - {name: wirewren, type: file, options: {path: /etc/grafana/dashboards}}
