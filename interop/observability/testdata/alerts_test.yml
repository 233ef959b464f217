rule_files: [../../../deploy/prometheus/alerts.yml]

tests:
  - name: two coordinators, and a pool with no worker
    interval: 1m
    input_series:
      - {series: 'flowfleet_pool_demand{instance="c1", pool="gpu"}', values: 7x20}
      - {series: 'flowfleet_pool_demand{instance="c2", pool="gpu"}', values: 7x20}
      - {series: 'flowfleet_pool_demand{instance="c1", pool="default"}', values: 3x20}
      - {series: 'flowfleet_pool_demand{instance="c1", pool="idle"}', values: 0x20}
      - {series: 'flowfleet_slots{instance="w1", pool="default", state="free"}', values: 5x20}
    promql_expr_test:
      - expr: max(flowfleet_pool_demand{pool="gpu"}) # as in docs/operating.md
        eval_time: 10m
        exp_samples: [{labels: "{}", value: 7}]
    alert_rule_test:
      - {alertname: FlowfleetNoCoordinator, eval_time: 10m}
      - alertname: FlowfleetNoWorkers
        eval_time: 10m
        exp_alerts:
          - exp_labels: {severity: critical, pool: gpu}
            exp_annotations: {summary: The pool gpu has work and no worker.}

  - name: a rare event fires the first time, ends, and fires the second time
    interval: 1m
    input_series:
      - {series: 'flowfleet_tool_calls_total{tenant="acme", outcome="unknown"}', values: _x20 1x40 2x20}
      - {series: 'flowfleet_tool_calls_total{tenant="calm", outcome="ok"}', values: 1+1x80}
    alert_rule_test:
      - &fires
        alertname: FlowfleetToolOutcomeUnknown
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, tenant: acme}
            exp_annotations: {summary: "A tool of acme was interrupted, and may or may not have had its effect."}
      - {alertname: FlowfleetToolOutcomeUnknown, eval_time: 50m}
      - {<<: *fires, eval_time: 65m}
