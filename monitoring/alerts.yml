# Every process reports the same figures for its service, so rules take the maximum by name.
# A rule on signal_stream_problem fires on what `signal-stream status` and the dashboard report.
groups:
  - name: signal-stream
    rules:
      - record: name:signal_stream_lag_offsets:sum
        expr: max by (name) (sum by (name, instance) (signal_stream_lag_offsets))

      - alert: SignalStreamLagGrowing
        expr: >
          name:signal_stream_lag_offsets:sum > 10000
          and deriv(name:signal_stream_lag_offsets:sum[10m]) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: ingest is falling behind. Add copies of it."

      # The close is due, or the stream's time stands still, as it never does on a quiet topic.
      - alert: SignalStreamClosesStalled
        expr: >
          max by (name) (signal_stream_next_close_seconds) <= 0
          or max by (name) (changes(signal_stream_time_seconds[10m])) == 0
        for: 20m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: intervals are not closing. `signal-stream status` says why."

      - alert: SignalStreamListsStale
        expr: max by (name) (signal_stream_problem{kind="lists_stale"}) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: the lists are stale. `signal-stream status` says why."

      - alert: SignalStreamDeadLettersRising
        expr: >
          max by (name) (rate(signal_stream_dead_letters_total[10m]))
          > 0.01 * max by (name) (sum by (name, instance) (rate(signal_stream_records_total[10m])))
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: over 1% of records are refused. See `signal-stream dead-letters`."

      - alert: SignalStreamNoLeader
        expr: max by (name) (signal_stream_problem{kind="no_leader"}) == 1
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: no copy of refresh is leading, so no lists are published."

      - alert: SignalStreamIngestStopped
        expr: max by (name) (signal_stream_problem{kind="ingest_stopped"}) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: no copy of ingest is reading. Start it, or restart it."

      - alert: SignalStreamRefreshHeldBack
        expr: max by (name) (signal_stream_problem{kind="held_back"}) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: a refresh is due and waits. `signal-stream status` says for what."

      - alert: SignalStreamEventsTooOld
        expr: max by (name) (signal_stream_problem{kind="too_old"}) == 1
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: events are older than the window. `signal-stream status` says what to do."

      - alert: SignalStreamNoEventsCounted
        expr: max by (name) (increase(signal_stream_records_total{outcome="counted"}[15m])) == 0
        for: 45m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: no event was counted for an hour. Check the producers and ingest."

      - alert: SignalStreamUsersFalling
        expr: >
          max by (name) (signal_stream_users)
          < 0.7 * max by (name) (max_over_time(signal_stream_users[6h]))
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: the window lost over 30% of its users. Check the events' times."

      - alert: SignalStreamOffsetsMissed
        expr: max by (name) (increase(signal_stream_missed_offsets_total[1h])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: Kafka deleted records before they were read. Raise the retention."

      # While a server is away, its figures are absent and the rules above are silent.
      - alert: SignalStreamServerDown
        expr: min by (name, server) (signal_stream_server_up) == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.server }} does not answer. /readyz says why."

      - alert: SignalStreamRoleStuck
        expr: max by (name, role) (signal_stream_role_stuck) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.role }} is stuck. Restart it."

      # Each copy of serve reports its own live answers and requests.
      - alert: SignalStreamLiveNotReady
        expr: min by (name, instance) (signal_stream_live_ready) == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: {{ $labels.instance }} gives no live answers. /readyz says why."

      - alert: SignalStreamLiveBehind
        expr: max by (name, instance) (signal_stream_live_lag_seconds) > 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: live answers of {{ $labels.instance }} lag. Give it more CPU."

      - alert: SignalStreamRequestsFailing
        expr: >
          sum by (name) (rate(signal_stream_request_seconds_count{status=~"5.."}[5m]))
          > 0.01 * sum by (name) (rate(signal_stream_request_seconds_count[5m]))
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.name }}: over 1% of API requests fail. /api/status says why."

      - alert: SignalStreamRecommendationsSlow
        expr: >
          histogram_quantile(0.99, sum by (name, le) (
            rate(signal_stream_request_seconds_bucket{route=~"recommendations|related|trending"}[5m])
          )) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }}: over 1% of live answers take 100 ms. Add copies of serve."

      - alert: SignalStreamDown
        expr: up{job="signal-stream"} == 0
        for: 3m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
