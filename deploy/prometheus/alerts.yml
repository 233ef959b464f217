# Every coordinator reports the same backlog, so those gauges are read with max, never sum.
#
# A counter's series begins with its first event, which increase() cannot see. So the rules for rare
# events also look for a series that is new.

groups:
  - name: flowfleet
    rules:
      - alert: FlowfleetNoCoordinator
        expr: absent(flowfleet_pool_demand)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No coordinator can be scraped and reach NATS.

      - alert: FlowfleetNoWorkers
        expr: max by (pool) (flowfleet_pool_demand) > 0 unless on (pool) flowfleet_slots
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The pool {{ $labels.pool }} has work and no worker.

      - alert: FlowfleetBacklogOld
        expr: max by (pool, tenant) (flowfleet_backlog_age_seconds) > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.tenant }} has waited {{ $value | humanizeDuration }} in the pool {{ $labels.pool }}.

      - alert: FlowfleetStoreFilling
        expr: max(flowfleet_store_utilization_ratio) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The store is {{ $value | humanizePercentage }} full. At 90% it refuses new runs.

      - alert: FlowfleetRefusingWork
        expr: sum by (code) (rate(flowfleet_requests_refused_total{code=~"queue_full|unavailable|internal"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Requests are being refused with {{ $labels.code }}.

      - alert: FlowfleetRunsFailing
        expr: |
          sum by (tenant) (rate(flowfleet_runs_ended_total{status="failed"}[10m]))
            / sum by (tenant) (rate(flowfleet_runs_ended_total[10m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.tenant }} fail."

      - alert: FlowfleetProviderFailing
        expr: |
          sum by (provider) (rate(flowfleet_model_calls_total{outcome="error"}[5m]))
            / sum by (provider) (rate(flowfleet_model_calls_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the calls to {{ $labels.provider }} fail."

      - alert: FlowfleetWorkersLost
        expr: sum(increase(flowfleet_takeovers_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Runs keep being taken over from workers that died or froze.

      - alert: FlowfleetToolOutcomeUnknown
        expr: |
          sum by (tenant) (
            flowfleet_tool_calls_total{outcome="unknown"} unless flowfleet_tool_calls_total offset 15m
              or increase(flowfleet_tool_calls_total{outcome="unknown"}[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: A tool of {{ $labels.tenant }} was interrupted, and may or may not have had its effect.

      - alert: FlowfleetCallsDenied
        expr: |
          sum by (tenant, code) (
            flowfleet_denials_total unless flowfleet_denials_total offset 15m
              or increase(flowfleet_denials_total[15m])
          ) > 0
        labels: {severity: info}
        annotations:
          summary: Model calls of {{ $labels.tenant }} were denied with {{ $labels.code }}.

      - alert: FlowfleetOutputLimitIgnored
        expr: |
          sum by (provider, model) (
            flowfleet_limit_breaches_total unless flowfleet_limit_breaches_total offset 15m
              or increase(flowfleet_limit_breaches_total[15m])
          ) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.provider }}:{{ $labels.model }} wrote more than the limit that it was sent."
