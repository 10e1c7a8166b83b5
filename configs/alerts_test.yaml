# Run with: promtool test rules configs/alerts_test.yaml
rule_files: [alerts.yaml]

tests:
  - name: losing every instance, and not one of two
    interval: 1m
    input_series:
      - {series: 'tidemark_cpu_limit_cores{job_name="bad"}', values: 2x5 stale}
      - {series: 'tidemark_cpu_limit_cores{job_name="good", instance="a"}', values: 2x5 stale}
      - {series: 'tidemark_cpu_limit_cores{job_name="good", instance="b"}', values: 2x20}
    alert_rule_test:
      - {eval_time: 5m, alertname: TidemarkDown}
      - eval_time: 10m
        alertname: TidemarkDown
        exp_alerts:
          - exp_labels: {job_name: bad, severity: critical}
            exp_annotations: {summary: "No instance of bad is up"}

  - name: an old revision that stays, and not one that a rollout replaces
    interval: 1m
    input_series:
      - {series: 'tidemark_superseded{job_name="bad"}', values: 1x12}
      - {series: 'tidemark_superseded{job_name="good"}', values: 0x8 1x4}
      - {series: 'tidemark_rebuild_waiting{job_name="bad"}', values: 1x12}
      - {series: 'tidemark_rebuild_waiting{job_name="good"}', values: 0x8 1x4}
    alert_rule_test:
      - eval_time: 11m
        alertname: TidemarkSuperseded
        exp_alerts:
          - exp_labels: {job_name: bad, severity: warning}
            exp_annotations: {summary: "An instance of bad has an old revision, and runs no tasks"}
      - eval_time: 11m
        alertname: TidemarkRevisionWaiting
        exp_alerts:
          - exp_labels: {job_name: bad, severity: warning}
            exp_annotations: {summary: "A quiet partition keeps a new revision of bad from taking over"}

  - name: a lasting block, and not a passing one
    interval: 1m
    input_series:
      - {series: 'tidemark_task_blocked{job_name="bad", task="p0"}', values: 1x5}
      - {series: 'tidemark_task_blocked{job_name="good", task="p0"}', values: 0 0 0 1 0}
    alert_rule_test:
      - eval_time: 3m
        alertname: TidemarkTaskBlocked
        exp_alerts:
          - exp_labels: {job_name: bad, task: p0, severity: critical}
            exp_annotations: {summary: "Task p0 of bad is blocked on a row that it cannot write"}

  - name: an outage of Redis and then of Kafka
    interval: 1m
    input_series:
      - {series: 'tidemark_task_waiting{job_name="bad", task="p0"}', values: 1x4 0x15}
      - {series: 'tidemark_kafka_up{job_name="bad"}', values: 1x9 0x10}
    alert_rule_test:
      - eval_time: 3m
        alertname: TidemarkOutage
        exp_alerts:
          - exp_labels: {job_name: bad, severity: critical}
            exp_annotations: {summary: "bad is waiting for Kafka or Redis"}
      - {eval_time: 8m, alertname: TidemarkOutage}
      - eval_time: 15m
        alertname: TidemarkOutage
        exp_alerts:
          - exp_labels: {job_name: bad, severity: critical}
            exp_annotations: {summary: "bad is waiting for Kafka or Redis"}

  - name: a delay is judged by the job's own tolerances
    interval: 1m
    input_series:
      - {series: 'tidemark_watermark_delay_seconds{job_name="bad", task="p0"}', values: 200x10}
      - {series: 'tidemark_watermark_allowance_seconds{job_name="bad"}', values: 5x10}
      - {series: 'tidemark_watermark_delay_seconds{job_name="good", task="p0"}', values: 200x10}
      - {series: 'tidemark_watermark_allowance_seconds{job_name="good"}', values: 300x10}
    alert_rule_test:
      - eval_time: 6m
        alertname: TidemarkWatermarkDelayed
        exp_alerts:
          - exp_labels: {job_name: bad, task: p0, severity: critical}
            exp_annotations: {summary: "Task p0 of bad is over a minute later than its settings explain"}

  - name: a backlog that grows, and not one that shrinks or only moves
    interval: 1m
    input_series:
      - {series: 'tidemark_backlog_messages{job_name="bad"}', values: 20000+1000x30}
      - {series: 'tidemark_backlog_messages{job_name="shrinking"}', values: 900000-1000x30}
      - {series: 'tidemark_backlog_messages{job_name="moving", instance="a"}', values: 50000-1000x30}
      - {series: 'tidemark_backlog_messages{job_name="moving", instance="b"}', values: 20000+900x30}
    alert_rule_test:
      - eval_time: 20m
        alertname: TidemarkBacklogGrowing
        exp_alerts:
          - exp_labels: {job_name: bad, severity: warning}
            exp_annotations: {summary: "bad reads more slowly than records arrive"}

  - name: memory against the limit
    interval: 1m
    input_series:
      - {series: 'tidemark_memory_live_bytes{job_name="bad", instance="a"}', values: 70x5}
      - {series: 'tidemark_memory_limit_bytes{job_name="bad", instance="a"}', values: 100x5}
      - {series: 'tidemark_memory_live_bytes{job_name="good", instance="b"}', values: 70x5}
      - {series: 'tidemark_memory_limit_bytes{job_name="good", instance="b"}', values: 200x5}
    alert_rule_test:
      - eval_time: 4m
        alertname: TidemarkMemoryHigh
        exp_alerts:
          - exp_labels: {job_name: bad, instance: a, severity: warning}
            exp_annotations: {summary: "bad holds 70% of its memory limit, and stops at 75%"}

  - name: a checkpoint's age is judged by the interval
    interval: 1m
    input_series:
      - {series: 'tidemark_checkpoint_age_seconds{job_name="bad", task="p0"}', values: 0+60x15}
      - {series: 'tidemark_checkpoint_interval_seconds{job_name="bad"}', values: 10x15}
      - {series: 'tidemark_checkpoint_age_seconds{job_name="good", task="p0"}', values: 0+60x15}
      - {series: 'tidemark_checkpoint_interval_seconds{job_name="good"}', values: 900x15}
    alert_rule_test:
      - {eval_time: 5m, alertname: TidemarkCheckpointStale}
      - eval_time: 10m
        alertname: TidemarkCheckpointStale
        exp_alerts:
          - exp_labels: {job_name: bad, task: p0, severity: warning}
            exp_annotations: {summary: "Task p0 of bad has no recent checkpoint"}

  - name: retries that go on, and not one burst
    interval: 1m
    input_series:
      - {series: 'tidemark_retries_total{job_name="bad"}', values: 0+1x20}
      - {series: 'tidemark_restores_total{job_name="bad"}', values: 0x20}
      - {series: 'tidemark_retries_total{job_name="good"}', values: 0 50x19}
      - {series: 'tidemark_restores_total{job_name="good"}', values: 0 1x19}
    alert_rule_test:
      - eval_time: 18m
        alertname: TidemarkUnsteady
        exp_alerts:
          - exp_labels: {job_name: bad, severity: warning}
            exp_annotations: {summary: "bad keeps retrying or restoring"}

  - name: one dead letter is enough, and a restart is none
    interval: 1m
    input_series:
      - {series: 'tidemark_dead_letters_total{job_name="bad", reason="undecodable"}', values: 0 0 1x20}
      - {series: 'tidemark_dead_letters_total{job_name="bad", reason="late"}', values: 0 0 1x20}
      - {series: 'tidemark_dead_letters_total{job_name="good", reason="undecodable"}', values: 7 7 0x20}
    alert_rule_test:
      - eval_time: 4m
        alertname: TidemarkErrors
        exp_alerts:
          - exp_labels: {job_name: bad, reason: undecodable, severity: warning}
            exp_annotations: {summary: "bad is setting records aside: undecodable"}
      - eval_time: 4m
        alertname: TidemarkEventsDropped
        exp_alerts:
          - exp_labels: {job_name: bad, reason: late, severity: warning}
            exp_annotations: {summary: "bad is dropping events: late"}
      - {eval_time: 15m, alertname: TidemarkErrors}

  - name: adjustments as a share of events
    interval: 1m
    input_series:
      - {series: 'tidemark_input_events_total{job_name="bad", input="in"}', values: 0+1000x15}
      - {series: 'tidemark_late_events_total{job_name="bad", input="in", action="adjusted"}', values: 0x15}
      - {series: 'tidemark_out_of_order_events_total{job_name="bad", input="in", action="adjusted"}', values: 0+10x15}
      - {series: 'tidemark_input_events_total{job_name="good", input="in"}', values: 0+1000x15}
      - {series: 'tidemark_late_events_total{job_name="good", input="in", action="adjusted"}', values: 0x15}
      - {series: 'tidemark_out_of_order_events_total{job_name="good", input="in", action="adjusted"}', values: 0+1x15}
    alert_rule_test:
      - eval_time: 12m
        alertname: TidemarkEventsAdjusted
        exp_alerts:
          - exp_labels: {job_name: bad, input: in, severity: warning}
            exp_annotations: {summary: "bad gives a later time to over 0.2% of the events of in"}

  - name: a failed refresh
    interval: 1m
    input_series:
      - {series: 'tidemark_reference_refresh_errors_total{job_name="bad", input="prices"}', values: 0 0 1x5}
      - {series: 'tidemark_reference_refresh_errors_total{job_name="good", input="prices"}', values: 0x7}
    alert_rule_test:
      - eval_time: 4m
        alertname: TidemarkReferenceStale
        exp_alerts:
          - exp_labels: {job_name: bad, input: prices, severity: warning}
            exp_annotations: {summary: "bad could not refresh prices, and joins older data"}
