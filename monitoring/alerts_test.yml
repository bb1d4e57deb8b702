# promtool test rules alerts_test.yml
# Each alert must fire for the service named bad, and not for the one named good.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  # A large backlog that shrinks is no fault.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_lag_offsets{name="bad"}', values: 0+5000x60 }
      - { series: 'signal_stream_lag_offsets{name="good"}', values: 900000-5000x60 }
    alert_rule_test:
      - alertname: SignalStreamLagGrowing
        eval_time: 30m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations:
              summary: "bad: ingest is falling behind. Add copies of it."

  # A close that stays due.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_next_close_seconds{name="bad"}', values: 0x60 }
      - { series: 'signal_stream_next_close_seconds{name="good"}', values: 3600-60x60 }
      - { series: 'signal_stream_time_seconds{name="bad"}', values: 0+60x60 }
      - { series: 'signal_stream_time_seconds{name="good"}', values: 0+60x60 }
    alert_rule_test:
      - alertname: SignalStreamClosesStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations:
              summary: "bad: intervals are not closing. `signal-stream status` says why."

  # A clock that stands still.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_next_close_seconds{name="bad"}', values: 500x60 }
      - { series: 'signal_stream_next_close_seconds{name="good"}', values: 3600-60x60 }
      - { series: 'signal_stream_time_seconds{name="bad"}', values: 7x60 }
      - { series: 'signal_stream_time_seconds{name="good"}', values: 0+60x60 }
    alert_rule_test:
      - alertname: SignalStreamClosesStalled
        eval_time: 30m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations:
              summary: "bad: intervals are not closing. `signal-stream status` says why."

  # A refresh that ends just late is no fault.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_problem{name="bad", kind="lists_stale"}', values: 1x10 }
      - { series: 'signal_stream_problem{name="good", kind="lists_stale"}', values: 0x7 1x2 }
    alert_rule_test:
      - alertname: SignalStreamListsStale
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations:
              summary: "bad: the lists are stale. `signal-stream status` says why."

  # 5% of the records, and 0.1%.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_dead_letters_total{name="bad"}', values: 0+50x60 }
      - { series: 'signal_stream_dead_letters_total{name="good"}', values: 0+1x60 }
      - { series: 'signal_stream_records_total{name="bad"}', values: 0+1000x60 }
      - { series: 'signal_stream_records_total{name="good"}', values: 0+1000x60 }
    alert_rule_test:
      - alertname: SignalStreamDeadLettersRising
        eval_time: 30m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations:
              summary: "bad: over 1% of records are refused. See `signal-stream dead-letters`."

  # A change of leader is no fault.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_problem{name="bad", kind="no_leader"}', values: 0 1x10 }
      - { series: 'signal_stream_problem{name="good", kind="no_leader"}', values: 0 0 0 0 1 1 0x5 }
    alert_rule_test:
      - alertname: SignalStreamNoLeader
        eval_time: 5m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations:
              summary: "bad: no copy of refresh is leading, so no lists are published."

  # Nor is a slow start of ingest.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_problem{name="bad", kind="ingest_stopped"}', values: 0 1x5 }
      - { series: 'signal_stream_problem{name="good", kind="ingest_stopped"}', values: 0 0 1 0x3 }
    alert_rule_test:
      - alertname: SignalStreamIngestStopped
        eval_time: 2m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations:
              summary: "bad: no copy of ingest is reading. Start it, or restart it."

  # Nor a backlog that is read in ten minutes.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_problem{name="bad", kind="held_back"}', values: 1x20 }
      - { series: 'signal_stream_problem{name="good", kind="held_back"}', values: 0x9 1x10 }
    alert_rule_test:
      - alertname: SignalStreamRefreshHeldBack
        eval_time: 20m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations:
              summary: "bad: a refresh is due and waits. `signal-stream status` says for what."

  # Nor old events that newer ones outweigh at once.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_problem{name="bad", kind="too_old"}', values: 0 1x5 }
      - { series: 'signal_stream_problem{name="good", kind="too_old"}', values: 0 0 1 0x3 }
    alert_rule_test:
      - alertname: SignalStreamEventsTooOld
        eval_time: 2m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations:
              summary: "bad: events are older than the window. `signal-stream status` says what to do."

  # Refused records do not count.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_records_total{name="bad", outcome="counted"}', values: 5x90 }
      - { series: 'signal_stream_records_total{name="good", outcome="counted"}', values: 0+1x90 }
      - { series: 'signal_stream_records_total{name="bad", outcome="dead_lettered"}', values: 0+9x90 }
    alert_rule_test:
      - alertname: SignalStreamNoEventsCounted
        eval_time: 70m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations:
              summary: "bad: no event was counted for an hour. Check the producers and ingest."

  # Half of the users, and a tenth.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_users{name="bad"}', values: 1000x9 500x20 }
      - { series: 'signal_stream_users{name="good"}', values: 1000x9 900x20 }
    alert_rule_test:
      - alertname: SignalStreamUsersFalling
        eval_time: 20m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations:
              summary: "bad: the window lost over 30% of its users. Check the events' times."

  # An old loss is no news.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_missed_offsets_total{name="bad"}', values: 0x4 70x9 }
      - { series: 'signal_stream_missed_offsets_total{name="good"}', values: 70x14 }
    alert_rule_test:
      - alertname: SignalStreamOffsetsMissed
        eval_time: 10m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations:
              summary: "bad: Kafka deleted records before they were read. Raise the retention."

  # A restart is no fault.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_server_up{name="bad", server="redis"}', values: 0x10 }
      - { series: 'signal_stream_server_up{name="good", server="redis"}', values: 1 1 1 1 0 0 1x5 }
    alert_rule_test:
      - alertname: SignalStreamServerDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { name: bad, server: redis, severity: critical }
            exp_annotations:
              summary: "bad: redis does not answer. /readyz says why."

  - interval: 1m
    input_series:
      - { series: 'signal_stream_role_stuck{name="bad", role="ingest"}', values: 1x10 }
      - { series: 'signal_stream_role_stuck{name="good", role="ingest"}', values: 0x10 }
    alert_rule_test:
      - alertname: SignalStreamRoleStuck
        eval_time: 5m
        exp_alerts:
          - exp_labels: { name: bad, role: ingest, severity: critical }
            exp_annotations:
              summary: "bad: ingest is stuck. Restart it."

  - interval: 1m
    input_series:
      - { series: 'up{job="signal-stream", instance="bad"}', values: 0x10 }
      - { series: 'up{job="signal-stream", instance="good"}', values: 1x10 }
    alert_rule_test:
      - alertname: SignalStreamDown
        eval_time: 5m
        exp_alerts:
          - exp_labels: { job: signal-stream, instance: bad, severity: critical }
            exp_annotations:
              summary: "bad cannot be scraped."

  # One copy among several, but not one that is loading.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_live_ready{name="bad", instance="a"}', values: 0x10 }
      - { series: 'signal_stream_live_ready{name="bad", instance="b"}', values: 1x10 }
      - { series: 'signal_stream_live_ready{name="good", instance="c"}', values: 1x4 0x2 1x5 }
    alert_rule_test:
      - alertname: SignalStreamLiveNotReady
        eval_time: 7m
        exp_alerts:
          - exp_labels: { name: bad, instance: a, severity: critical }
            exp_annotations:
              summary: "bad: a gives no live answers. /readyz says why."

  # A burst is no fault.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_live_lag_seconds{name="bad", instance="a"}', values: 4x10 }
      - { series: 'signal_stream_live_lag_seconds{name="good", instance="b"}', values: 0.2x5 4 4 0.2x5 }
    alert_rule_test:
      - alertname: SignalStreamLiveBehind
        eval_time: 7m
        exp_alerts:
          - exp_labels: { name: bad, instance: a, severity: warning }
            exp_annotations:
              summary: "bad: live answers of a lag. Give it more CPU."

  # An unknown user's 404 is no failure.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_request_seconds_count{name="bad", status="200"}', values: 0+100x20 }
      - { series: 'signal_stream_request_seconds_count{name="bad", status="503"}', values: 0+5x20 }
      - { series: 'signal_stream_request_seconds_count{name="good", status="404"}', values: 0+100x20 }
      - { series: 'signal_stream_request_seconds_count{name="good", status="503"}', values: 0+1x20 }
    alert_rule_test:
      - alertname: SignalStreamRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: { name: bad, severity: critical }
            exp_annotations:
              summary: "bad: over 1% of API requests fail. /api/status says why."

  # Dead letters may take their time.
  - interval: 1m
    input_series:
      - { series: 'signal_stream_request_seconds_bucket{name="bad", route="related", le="0.1"}', values: 0+95x20 }
      - { series: 'signal_stream_request_seconds_bucket{name="bad", route="related", le="0.5"}', values: 0+100x20 }
      - { series: 'signal_stream_request_seconds_bucket{name="bad", route="related", le="+Inf"}', values: 0+100x20 }
      - { series: 'signal_stream_request_seconds_bucket{name="good", route="related", le="0.1"}', values: 0+100x20 }
      - { series: 'signal_stream_request_seconds_bucket{name="good", route="related", le="0.5"}', values: 0+100x20 }
      - { series: 'signal_stream_request_seconds_bucket{name="good", route="related", le="+Inf"}', values: 0+100x20 }
      - { series: 'signal_stream_request_seconds_bucket{name="good", route="dead_letters", le="0.1"}', values: 0x20 }
      - { series: 'signal_stream_request_seconds_bucket{name="good", route="dead_letters", le="0.5"}', values: 0+100x20 }
      - { series: 'signal_stream_request_seconds_bucket{name="good", route="dead_letters", le="+Inf"}', values: 0+100x20 }
    alert_rule_test:
      - alertname: SignalStreamRecommendationsSlow
        eval_time: 15m
        exp_alerts:
          - exp_labels: { name: bad, severity: warning }
            exp_annotations:
              summary: "bad: over 1% of live answers take 100 ms. Add copies of serve."
