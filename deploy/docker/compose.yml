# A trial stack on one host: Kafka, a scorer, Prometheus and Grafana (http://127.0.0.1:3000).
# Nothing here is encrypted, so every published port is on loopback.
#   docker compose up --detach
#   wirewren sensor --interface eth0 --kafka 127.0.0.1:9092
#   docker compose logs --follow scorer
name: wirewren

services:
  kafka:
    image: apache/kafka:4.0.0
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data

  scorer:
    build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
    command: [scorer, --kafka, "kafka:19092", --metrics, "0.0.0.0:19941",
              --alerts, /var/log/wirewren/alerts.json, --alerts, "-"]
    volumes: ["state:/var/lib/wirewren", "alerts:/var/log/wirewren"]
    depends_on: [kafka]
    restart: unless-stopped
    stop_grace_period: 60s
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yml:/etc/prometheus/rules.yml:ro

  grafana:
    image: grafana/grafana:11.6.0
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana-source.yml:/etc/grafana/provisioning/datasources/prometheus.yml:ro
      - ./grafana-dashboards.yml:/etc/grafana/provisioning/dashboards/wirewren.yml:ro
      - ../grafana/wirewren.json:/etc/grafana/dashboards/wirewren.json:ro

volumes:
  kafka:
  state:
  alerts:
