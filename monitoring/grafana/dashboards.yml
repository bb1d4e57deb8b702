apiVersion: 1
providers:
  - name: signal-stream
    options:
      path: /etc/grafana/dashboards
