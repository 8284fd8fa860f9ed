# Prometheus alert rules for adxflow. docs/monitoring.md describes the metrics.
groups:
  - name: adxflow
    rules:
      - alert: AdxflowDown
        expr: up{job="adxflow"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"
          description: Check that it runs, and that the scrape has the admin token.

      - alert: AdxflowRefusesInput
        expr: adxflow_backpressure{reason!="slow_cluster"} == 1 or adxflow_shares_used_up > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} turns input away: {{ $labels.reason }}"
          description: Senders that cannot wait are losing events. The status page gives the cause.

      - alert: AdxflowDropsEvents
        expr: increase(adxflow_events_dropped_total[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} drops events from {{ $labels.source }}"
          description: They found no room, and are lost.

      - alert: AdxflowDropsDatagrams
        expr: increase(adxflow_source_incidents_total{kind="dropped_datagram"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses datagrams of {{ $labels.source }}"
          description: The receive buffer was full. Raise net.core.rmem_max, or send over TCP.

      - alert: AdxflowTableHeld
        expr: adxflow_table_trouble{kind="held"} == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot deliver to {{ $labels.table }} until someone acts"
          description: A table, mapping, role or credential is wrong. The status page gives the error and its fix.

      - alert: AdxflowDeliveryFailing
        expr: adxflow_table_trouble{kind="retrying"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps failing to deliver to {{ $labels.table }}"
          description: Events wait in the queue. adxflow_retries_total gives the cause.

      # Raise it for a target whose schedule sends less often than hourly.
      - alert: AdxflowBacklogOld
        expr: adxflow_queue_oldest_age_seconds > 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has had rows for {{ $labels.table }} for {{ $value | humanizeDuration }}"
          description: The cluster has not confirmed them.

      - alert: AdxflowQueueFilling
        expr: adxflow_queue_bytes / adxflow_queue_limit_bytes > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The queue of {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
          description: When it is full, input is turned away.

      - alert: AdxflowDeadLettersFilling
        expr: adxflow_dead_letter_bytes / adxflow_dead_letter_limit_bytes > 0.7
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The dead-letter store of {{ $labels.instance }} is {{ $value | humanizePercentage }} full"
          description: When it is full, input is turned away. Replay or clear the dead letters.

      - alert: AdxflowDeadLetters
        expr: rate(adxflow_events_dead_lettered_total[10m]) / rate(adxflow_events_received_total[10m]) > 0.01
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the events from {{ $labels.source }} become dead letters"
          description: The status page shows the latest, with their reasons.

      - alert: AdxflowBlobRefused
        expr: increase(adxflow_rows_refused_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The cluster refused a blob of {{ $labels.instance }} for {{ $labels.table }}"
          description: Its rows are dead letters. `adxflow queue dead` gives the reason.

      - alert: AdxflowRowsStranded
        expr: adxflow_queue_rows{state="stranded"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has rows for {{ $labels.target }}, to which its config sends nothing"
          description: Put the target back, or use `adxflow queue replay`.

      - alert: AdxflowSaturated
        expr: rate(adxflow_mailbox_blocked_seconds_total[5m]) > 0.8 or adxflow_backpressure{reason="slow_cluster"} == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets more than it can take: {{ $labels.stage }}{{ $labels.reason }}"
          description: Senders wait. The status page marks the stage that is holding things up.

      - alert: AdxflowReloadRefused
        expr: adxflow_last_reload_refused == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its new config and runs on the old one"
          description: A restart may fail. The status page gives the reason.
