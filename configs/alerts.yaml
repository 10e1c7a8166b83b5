# Prometheus alert rules for every Tidemark job that it scrapes. docs/operations.md has each one's causes and remedies.
groups:
  - name: tidemark
    rules:
      - alert: TidemarkDown
        expr: |
          group by (job_name) (last_over_time(tidemark_cpu_limit_cores[1h]))
            unless group by (job_name) (tidemark_cpu_limit_cores)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "No instance of {{ $labels.job_name }} is up"

      - alert: TidemarkSuperseded
        expr: max by (job_name) (tidemark_superseded) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "An instance of {{ $labels.job_name }} has an old revision, and runs no tasks"

      - alert: TidemarkRevisionWaiting
        expr: max by (job_name) (tidemark_rebuild_waiting) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "A quiet partition keeps a new revision of {{ $labels.job_name }} from taking over"

      - alert: TidemarkTaskBlocked
        expr: max by (job_name, task) (tidemark_task_blocked) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.job_name }} is blocked on a row that it cannot write"

      - alert: TidemarkOutage
        expr: max by (job_name) (tidemark_task_waiting) == 1 or min by (job_name) (tidemark_kafka_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job_name }} is waiting for Kafka or Redis"

      - alert: TidemarkWatermarkDelayed
        expr: |
          max by (job_name, task) (tidemark_watermark_delay_seconds)
            > on (job_name) group_left max by (job_name) (tidemark_watermark_allowance_seconds) + 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.job_name }} is over a minute later than its settings explain"

      - alert: TidemarkBacklogGrowing
        expr: |
          sum by (job_name) (tidemark_backlog_messages) > 10000
            and deriv(sum by (job_name) (tidemark_backlog_messages)[10m:1m]) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} reads more slowly than records arrive"

      - alert: TidemarkMemoryHigh
        expr: max by (job_name, instance) (tidemark_memory_live_bytes / tidemark_memory_limit_bytes) > 0.6
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} holds {{ $value | humanizePercentage }} of its memory limit, and stops at 75%"

      - alert: TidemarkCheckpointStale
        expr: |
          max by (job_name, task) (tidemark_checkpoint_age_seconds)
            > on (job_name) group_left clamp_min(10 * max by (job_name) (tidemark_checkpoint_interval_seconds), 300)
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "Task {{ $labels.task }} of {{ $labels.job_name }} has no recent checkpoint"

      - alert: TidemarkUnsteady
        expr: |
          max by (job_name) (tidemark_task_restoring) == 1
            or sum by (job_name) (increase(tidemark_retries_total[5m]) + increase(tidemark_restores_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} keeps retrying or restoring"

      - alert: TidemarkErrors
        expr: sum by (job_name, reason) (increase(tidemark_dead_letters_total{reason!~"early|late|out_of_order"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} is setting records aside: {{ $labels.reason }}"

      - alert: TidemarkEventsDropped
        expr: sum by (job_name, reason) (increase(tidemark_dead_letters_total{reason=~"early|late|out_of_order"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} is dropping events: {{ $labels.reason }}"

      - alert: TidemarkEventsAdjusted
        expr: |
          sum by (job_name, input) (
            rate(tidemark_late_events_total{action="adjusted"}[10m]) + rate(tidemark_out_of_order_events_total{action="adjusted"}[10m])
          ) > 0.002 * sum by (job_name, input) (rate(tidemark_input_events_total[10m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} gives a later time to over 0.2% of the events of {{ $labels.input }}"

      - alert: TidemarkReferenceStale
        expr: sum by (job_name, input) (increase(tidemark_reference_refresh_errors_total[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job_name }} could not refresh {{ $labels.input }}, and joins older data"
