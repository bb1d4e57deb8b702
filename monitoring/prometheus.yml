# For the `monitoring` profile of docker-compose.yml. Elsewhere, change the target and the token.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  - job_name: signal-stream
    authorization:
      credentials_file: /var/lib/signal-stream/token
    static_configs:
      - targets: ["signal-stream:8080"]
