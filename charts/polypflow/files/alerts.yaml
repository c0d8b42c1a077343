groups:
  - name: polypflow
    rules:
      - alert: PolypflowDown
        expr: absent(polypflow_queue_length)
        for: 5m
        labels: {severity: critical}
        annotations: {summary: The API does not answer Prometheus.}
      - alert: PolypflowSlowDetection
        expr: histogram_quantile(0.99, sum by (le) (rate(polypflow_request_seconds_bucket{route="/v1/detect"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations: {summary: One detection in a hundred takes over 0.5 s.}
      - alert: PolypflowSlowStream
        expr: histogram_quantile(0.99, sum by (le) (rate(polypflow_stream_delay_seconds_bucket[5m]))) > 0.12
        for: 5m
        labels: {severity: warning}
        annotations: {summary: One live frame in a hundred is answered over 120 ms late.}
      - alert: PolypflowErrors
        expr: sum(rate(polypflow_request_seconds_count{status=~"5..|429"}[5m])) / sum(rate(polypflow_request_seconds_count[5m])) > 0.02
        for: 5m
        labels: {severity: critical}
        annotations: {summary: Over 2% of requests fail or are turned away.}
      - alert: PolypflowChampionUnavailable
        expr: polypflow_champion_unavailable == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.task }} champion is damaged, or the store is down. See /v1/models."}
      - alert: PolypflowDrift
        expr: polypflow_drift > 0.25
        for: 6h
        labels: {severity: warning}
        annotations: {summary: "The {{ $labels.feature }} of {{ $labels.task }} has left that of its own data."}
      - alert: PolypflowRetrainingFailed
        expr: polypflow_retraining_failed == 1
        for: 30m  # KFP may yet try the step again.
        labels: {severity: warning}
        annotations: {summary: "Retraining {{ $labels.task }} failed. See: polypflow pipeline status"}
      - alert: PolypflowRetrainingOverdue
        expr: time() - polypflow_retraining_timestamp_seconds > 50 * 3600
        labels: {severity: warning}
        annotations: {summary: "Retraining {{ $labels.task }} has come to no decision for two nights."}
