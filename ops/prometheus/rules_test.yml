# Generated from scenarios.py by generate_tests.py.
rule_files:
- rules.yml
evaluation_interval: 1m
tests:
- name: CompactionRateHigh at 10 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x13 1 1+0x13 2 2+0x13 3 3+0x13 4 4+0x13 5
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayCompactionRateHigh",severity="critical"}'
      value: 1
- name: CompactionRateHigh at 3600000 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 24000+24000x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayCompactionRateHigh",severity="critical"}'
      value: 1
- name: RetryBudgetBurn at 10 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x6 1 1+0x5 2 2+0x6 3 3+0x5 4 4+0x6 5 5+0x5 6 6+0x6 7 7+0x5 8 8+0x6 9 9+0x5 10
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayRetryBudgetBurn",severity="critical"}'
      value: 1
- name: RetryBudgetBurn at 3600000 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 48000+48000x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayRetryBudgetBurn",severity="critical"}'
      value: 1
- name: RetryBudgetExhausted at 10 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x13 1 1+0x13 2 2+0x13 3 3+0x13 4 4+0x13 5
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayRetryBudgetExhausted",severity="critical"}'
      value: 1
- name: RetryBudgetExhausted at 3600000 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 24000+24000x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayRetryBudgetExhausted",severity="critical"}'
      value: 1
- name: OverflowsSurfaced at 10 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x13 1 1+0x13 2 2+0x13 3 3+0x13 4 4+0x13 5
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayOverflowsSurfaced",severity="warning"}'
      value: 1
- name: OverflowsSurfaced at 3600000 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 24000+24000x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayOverflowsSurfaced",severity="warning"}'
      value: 1
- name: HookSkips at 10 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x13 1 1+0x13 2 2+0x13 3 3+0x13 4 4+0x13 5
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayHookSkips",severity="warning"}'
      value: 1
- name: HookSkips at 3600000 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 24000+24000x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayHookSkips",severity="warning"}'
      value: 1
- name: UsageIncomplete at 10 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x13 1 1+0x13 2 2+0x13 3 3+0x13 4 4+0x13 5
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayUsageIncomplete",severity="warning"}'
      value: 1
- name: UsageIncomplete at 3600000 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 24000+24000x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayUsageIncomplete",severity="warning"}'
      value: 1
- name: CacheMissesCaused at 10 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x13 1 1+0x13 2 2+0x13 3 3+0x13 4 4+0x13 5
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayCacheMissesCaused",severity="warning"}'
      value: 1
- name: CacheMissesCaused at 3600000 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 24000+24000x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayCacheMissesCaused",severity="warning"}'
      value: 1
- name: UpstreamErrors at 10 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 1+1x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0 1+1x4 5 6+1x4 10 11+1x4 15 16+1x4 20 21+1x4 25 26+1x4 30 31+1x4 35 36+1x4 40 41+1x4 45 46+1x4 50 51+1x4 55 56+1x4 60 61+1x1
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayUpstreamErrors",severity="critical"}'
      value: 1
- name: UpstreamErrors at 3600000 sends an hour
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 60000+60000x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 360000+360000x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 300000+300000x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 60000+60000x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 60000+60000x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayUpstreamErrors",severity="critical"}'
      value: 1
- name: CompactionRateHigh clears soon after the trouble
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x67
  - series: up{job="spillway",instance="one"}
    values: 1+0x67
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x66
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 24000+24000x59 1440000+0x6
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x66
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x66
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x66
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 67m
    exp_samples: []
- name: RetryBudgetExhausted clears soon after the trouble
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x67
  - series: up{job="spillway",instance="one"}
    values: 1+0x67
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x66
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 24000+24000x59 1440000+0x6
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x66
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x66
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x66
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 67m
    exp_samples: []
- name: OverflowsSurfaced clears soon after the trouble
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x67
  - series: up{job="spillway",instance="one"}
    values: 1+0x67
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x66
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 24000+24000x59 1440000+0x6
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x66
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x66
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x66
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 67m
    exp_samples: []
- name: HookSkips clears soon after the trouble
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x67
  - series: up{job="spillway",instance="one"}
    values: 1+0x67
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x66
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 24000+24000x59 1440000+0x6
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x66
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x66
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x66
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 67m
    exp_samples: []
- name: UsageIncomplete clears soon after the trouble
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x67
  - series: up{job="spillway",instance="one"}
    values: 1+0x67
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x66
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x66
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 24000+24000x59 1440000+0x6
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x66
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x66
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 67m
    exp_samples: []
- name: CacheMissesCaused clears soon after the trouble
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x67
  - series: up{job="spillway",instance="one"}
    values: 1+0x67
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x66
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x66
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x66
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x66
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 24000+24000x59 1440000+0x6
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x66
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x66
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 67m
    exp_samples: []
- name: UpstreamErrors clears soon after the trouble
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x67
  - series: up{job="spillway",instance="one"}
    values: 1+0x67
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x59 60000+60000x6
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x59 60000+60000x6
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 60000+60000x59 3600000+0x6
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x66
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x66
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x59 60000+60000x6
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 360000+360000x59 21600000+0x6
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x66
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x66
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 300000+300000x59 18000000+0x6
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x66
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 60000+60000x59 3600000+0x6
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 60000+60000x59 3600000+0x6
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x66
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x59 3600000+0x6
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x66
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x66
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x66
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x66
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 67m
    exp_samples: []
- name: a burn that has ended clears
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x90
  - series: up{job="spillway",instance="one"}
    values: 1+0x90
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x89
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x89
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x89
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x89
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x89
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x89
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x89
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x89
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x89
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x89
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x89
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 48000+48000x59 2880000+0x29
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x89
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x89
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x89
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x89
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x89
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x89
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x89
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x89
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x89
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x89
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x89
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x89
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 90m
    exp_samples: []
- name: routine recoveries, light
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x120
  - series: up{job="spillway",instance="one"}
    values: 1+0x120
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x4 13 13+0x4 14 14+0x4 15 15+0x4 16 16+0x4 17 17+0x4 18 18+0x4 19 19+0x4 20
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x4 13 13+0x4 14 14+0x4 15 15+0x4 16 16+0x4 17 17+0x4 18 18+0x4 19 19+0x4 20
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x119
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x119
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x119
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x4 13 13+0x4 14 14+0x4 15 15+0x4 16 16+0x4 17 17+0x4 18 18+0x4 19 19+0x4 20
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x119
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x119
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x119
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x10 1 1+0x10 2 2+0x10 3 3+0x10 4 4+0x10 5 5+0x10 6 6+0x10 7 7+0x10 8 8+0x10 9 9+0x10 10
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x119
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x118 1
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x119
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x119
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x119
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x10 1 1+0x10 2 2+0x10 3 3+0x10 4 4+0x10 5 5+0x10 6 6+0x10 7 7+0x10 8 8+0x10 9 9+0x10 10
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x118 1
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x58 1 1+0x58 2
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x5 1 1+0x5 2 2+0x4 3 3+0x5 4 4+0x5 5 5+0x4 6 6+0x5 7 7+0x5 8 8+0x4 9 9+0x5 10 10+0x5 11 11+0x4 12 12+0x5 13 13+0x5 14 14+0x4 15 15+0x5 16 16+0x5 17 17+0x4 18
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x119
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 166 333+167x1 666 833+167x1 1166 1333+167x1 1666 1833+167x1 2166 2333+167x1 2666 2833+167x1 3166 3333+167x1 3666 3833+167x1 4166 4333+167x1 4666 4833+167x1 5166 5333+167x1 5666 5833+167x1 6166 6333+167x1 6666 6833+167x1 7166 7333+167x1 7666 7833+167x1 8166 8333+167x1 8666 8833+167x1 9166 9333+167x1 9666 9833+167x1 10166 10333+167x1 10666 10833+167x1 11166 11333+167x1 11666 11833+167x1 12166 12333+167x1 12666 12833+167x1 13166 13333+167x1 13666 13833+167x1 14166 14333+167x1 14666 14833+167x1 15166 15333+167x1 15666 15833+167x1 16166 16333+167x1 16666 16833+167x1 17166 17333+167x1 17666 17833+167x1 18166 18333+167x1 18666 18833+167x1 19166 19333+167x1 19666 19833+167x1
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x119
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x119
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x119
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 120m
    exp_samples: []
- name: routine recoveries, heavy
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x120
  - series: up{job="spillway",instance="one"}
    values: 1+0x120
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x119
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x119
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x119
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x119
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 300+300x119
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x119
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 1200+1200x119
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 1800+1800x119
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 60+60x119
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 30000+30000x119
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x119
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 3000+3000x119
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 300+300x119
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x119
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 600+600x119
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 30000+30000x119
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 3000+3000x119
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 6000+6000x119
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 54000+54000x119
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x119
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 60000000+60000000x119
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x119
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x119
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x119
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 120m
    exp_samples: []
- name: no traffic
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples: []
- name: one bad send
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x18
  - series: up{job="spillway",instance="one"}
    values: 1+0x18
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x17
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x17
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x4 1 1+0x11
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x17
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x4 1 1+0x11
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x17
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x4 6 6+0x11
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x17
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x4 1 1+0x11
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x17
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x17
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x4 1 1+0x11
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x4 1 1+0x11
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x17
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x4 1 1+0x11
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x17
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x11
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x17
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x17
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x4 1 1+0x11
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x17
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x17
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x17
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x17
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 18m
    exp_samples: []
- name: a sudden incident pages in minutes
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x64
  - series: up{job="spillway",instance="one"}
    values: 1+0x64
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 60000+60000x63
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 60000+60000x63
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x63
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x63
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x63
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 60000+60000x63
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x63
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x59 60000+60000x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x63
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x63
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x63
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x63
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x59 18000+18000x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x63
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x63
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x63
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x63
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x63
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x63
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x63
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x63
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x63
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x63
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x63
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 64m
    exp_samples:
    - labels: '{alertname="SpillwayCompactionRateHigh",severity="critical"}'
      value: 1
    - labels: '{alertname="SpillwayRetryBudgetExhausted",severity="critical"}'
      value: 1
- name: a slow burn only warns
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x360
  - series: up{job="spillway",instance="one"}
    values: 1+0x360
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x4 13 13+0x4 14 14+0x4 15 15+0x4 16 16+0x4 17 17+0x4 18 18+0x4 19 19+0x4 20 20+0x4 21 21+0x4 22 22+0x4 23 23+0x4 24 24+0x4 25 25+0x4 26 26+0x4 27 27+0x4 28 28+0x4 29 29+0x4 30 30+0x4 31 31+0x4 32 32+0x4 33 33+0x4 34 34+0x4 35 35+0x4 36 36+0x4 37 37+0x4 38 38+0x4 39 39+0x4 40 40+0x4 41 41+0x4 42 42+0x4 43 43+0x4 44 44+0x4 45 45+0x4 46 46+0x4 47 47+0x4 48 48+0x4 49 49+0x4 50 50+0x4 51 51+0x4 52 52+0x4 53 53+0x4 54 54+0x4 55 55+0x4 56 56+0x4 57 57+0x4 58 58+0x4 59 59+0x4 60
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x4 13 13+0x4 14 14+0x4 15 15+0x4 16 16+0x4 17 17+0x4 18 18+0x4 19 19+0x4 20 20+0x4 21 21+0x4 22 22+0x4 23 23+0x4 24 24+0x4 25 25+0x4 26 26+0x4 27 27+0x4 28 28+0x4 29 29+0x4 30 30+0x4 31 31+0x4 32 32+0x4 33 33+0x4 34 34+0x4 35 35+0x4 36 36+0x4 37 37+0x4 38 38+0x4 39 39+0x4 40 40+0x4 41 41+0x4 42 42+0x4 43 43+0x4 44 44+0x4 45 45+0x4 46 46+0x4 47 47+0x4 48 48+0x4 49 49+0x4 50 50+0x4 51 51+0x4 52 52+0x4 53 53+0x4 54 54+0x4 55 55+0x4 56 56+0x4 57 57+0x4 58 58+0x4 59 59+0x4 60
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x359
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x359
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x359
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x4 13 13+0x4 14 14+0x4 15 15+0x4 16 16+0x4 17 17+0x4 18 18+0x4 19 19+0x4 20 20+0x4 21 21+0x4 22 22+0x4 23 23+0x4 24 24+0x4 25 25+0x4 26 26+0x4 27 27+0x4 28 28+0x4 29 29+0x4 30 30+0x4 31 31+0x4 32 32+0x4 33 33+0x4 34 34+0x4 35 35+0x4 36 36+0x4 37 37+0x4 38 38+0x4 39 39+0x4 40 40+0x4 41 41+0x4 42 42+0x4 43 43+0x4 44 44+0x4 45 45+0x4 46 46+0x4 47 47+0x4 48 48+0x4 49 49+0x4 50 50+0x4 51 51+0x4 52 52+0x4 53 53+0x4 54 54+0x4 55 55+0x4 56 56+0x4 57 57+0x4 58 58+0x4 59 59+0x4 60
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x359
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x359
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x359
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x359
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x359
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x28 1 1+0x28 2 2+0x28 3 3+0x28 4 4+0x28 5 5+0x28 6 6+0x28 7 7+0x28 8 8+0x28 9 9+0x28 10 10+0x28 11 11+0x28 12
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x359
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x359
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x359
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x359
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x359
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x359
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x359
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x359
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x359
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x359
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x359
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x359
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 360m
    exp_samples:
    - labels: '{alertname="SpillwayRetryBudgetBurn",severity="warning"}'
      value: 1
- name: long sends compact and retry many times each
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 25+25x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0 1+1x1 2 3+1x1 4 5+1x1 6 7+1x1 8 9+1x1 10 11+1x1 12 13+1x1 14 15+1x1 16 17+1x1 18 19+1x1 20 21+1x1 22 23+1x1 24 25+1x1 26 27+1x1 28 29+1x1 30 31+1x1 32 33+1x1 34 35+1x1 36 37+1x1 38 39+1x1 40 41+1x1 42 43+1x1 44 45+1x1 46 47+1x1 48 49+1x1
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0 1 1 2 2 3 3 4 4 5 5 6 6 7 7 8 8 9 9 10 10 11 11 12 12 13 13 14 14 15 15 16 16 17 17 18 18 19 19 20 20 21 21 22 22 23 23 24 24 25 25 26 26 27 27 28 28 29 29 30 30 31 31 32 32 33 33 34 34 35 35 36 36 37 37
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 1 3+2x1 6 8+2x1 11 13+2x1 16 18+2x1 21 23+2x1 26 28+2x1 31 33+2x1 36 38+2x1 41 43+2x1 46 48+2x1 51 53+2x1 56 58+2x1 61 63+2x1 66 68+2x1 71 73+2x1 76 78+2x1 81 83+2x1 86 88+2x1 91 93+2x1 96 98+2x1 101 103+2x1 106 108+2x1 111 113+2x1 116 118+2x1 121 123+2x1
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples: []
- name: a send that never ends still pages
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x10
  - series: up{job="spillway",instance="one"}
    values: 1+0x10
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 10+10x9
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x9
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x9
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x9
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x9
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x9
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x9
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 5+5x9
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x9
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x9
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x9
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x9
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x9
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x9
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x9
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x9
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x9
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x9
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x9
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x9
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x9
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x9
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x9
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x9
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 10m
    exp_samples:
    - labels: '{alertname="SpillwayCompactionRateHigh",severity="critical"}'
      value: 1
- name: pauses do not dilute failures
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 16 33+17x1 66 83+17x1 116 133+17x1 166 183+17x1 216 233+17x1 266 283+17x1 316 333+17x1 366 383+17x1 416 433+17x1 466 483+17x1 516 533+17x1 566 583+17x1 616 633+17x1 666 683+17x1 716 733+17x1 766 783+17x1 816 833+17x1 866 883+17x1 916 933+17x1 966 983+17x1 1016 1033+17x1 1066 1083+17x1 1116 1133+17x1 1166 1183+17x1 1216 1233+17x1
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x13 1 1+0x13 2 2+0x13 3 3+0x13 4 4+0x13 5
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayRetryBudgetExhausted",severity="critical"}'
      value: 1
- name: compactions that do not shorten
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x75
  - series: up{job="spillway",instance="one"}
    values: 1+0x75
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 16 33+17x1 66 83+17x1 116 133+17x1 166 183+17x1 216 233+17x1 266 283+17x1 316 333+17x1 366 383+17x1 416 433+17x1 466 483+17x1 516 533+17x1 566 583+17x1 616 633+17x1 666 683+17x1 716 733+17x1 766 783+17x1 816 833+17x1 866 883+17x1 916 933+17x1 966 983+17x1 1016 1033+17x1 1066 1083+17x1 1116 1133+17x1 1166 1183+17x1 1216 1233+17x1
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 16 33+17x1 66 83+17x1 116 133+17x1 166 183+17x1 216 233+17x1 266 283+17x1 316 333+17x1 366 383+17x1 416 433+17x1 466 483+17x1 516 533+17x1 566 583+17x1 616 633+17x1 666 683+17x1 716 733+17x1 766 783+17x1 816 833+17x1 866 883+17x1 916 933+17x1 966 983+17x1 1016 1033+17x1 1066 1083+17x1 1116 1133+17x1 1166 1183+17x1 1216 1233+17x1
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x74
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x74
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x74
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 16 33+17x1 66 83+17x1 116 133+17x1 166 183+17x1 216 233+17x1 266 283+17x1 316 333+17x1 366 383+17x1 416 433+17x1 466 483+17x1 516 533+17x1 566 583+17x1 616 633+17x1 666 683+17x1 716 733+17x1 766 783+17x1 816 833+17x1 866 883+17x1 916 933+17x1 966 983+17x1 1016 1033+17x1 1066 1083+17x1 1116 1133+17x1 1166 1183+17x1 1216 1233+17x1
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x74
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x4 1 1+0x4 2 2+0x4 3 3+0x4 4 4+0x4 5 5+0x4 6 6+0x4 7 7+0x4 8 8+0x4 9 9+0x4 10 10+0x4 11 11+0x4 12 12+0x2
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x74
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x74
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x74
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x74
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x74
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x74
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x74
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 75m
    exp_samples:
    - labels: '{alertname="SpillwayCompactionsIneffective",severity="warning"}'
      value: 1
- name: an outage leaves no echo
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x60
  - series: up{job="spillway",instance="one"}
    values: 1+0x60
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x29 1 3+2x1 6 8+2x1 11 13+2x1 16 18+2x1 21 23+2x1 26 28+2x1 31 33+2x1 36 38+2x1 41 43+2x1 46 48+2x1
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x29 1 3+2x1 6 8+2x1 11 13+2x1 16 18+2x1 21 23+2x1 26 28+2x1 31 33+2x1 36 38+2x1 41 43+2x1 46 48+2x1
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 1 3+2x1 6 8+2x1 11 13+2x1 16 18+2x1 21 23+2x1 26 28+2x1 31 33+2x1 36 38+2x1 41 43+2x1 46 48+2x1 50+0x29
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x59
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x59
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x29 16 33+17x1 66 83+17x1 116 133+17x1 166 183+17x1 216 233+17x1 266 283+17x1 316 333+17x1 366 383+17x1 416 433+17x1 466 483+17x1
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 10+10x29 300+0x29
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x59
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x59
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x59
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 8+8x1 25 33+8x1 50 58+8x1 75 83+8x1 100 108+8x1 125 133+8x1 150 158+8x1 175 183+8x1 200 208+8x1 225 233+8x1 250 250+0x29
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x59
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x59
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 1 3+2x1 6 8+2x1 11 13+2x1 16 18+2x1 21 23+2x1 26 28+2x1 31 33+2x1 36 38+2x1 41 43+2x1 46 48+2x1 50+0x29
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 1 3+2x1 6 8+2x1 11 13+2x1 16 18+2x1 21 23+2x1 26 28+2x1 31 33+2x1 36 38+2x1 41 43+2x1 46 48+2x1 50+0x29
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x59
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 1 3+2x1 6 8+2x1 11 13+2x1 16 18+2x1 21 23+2x1 26 28+2x1 31 33+2x1 36 38+2x1 41 43+2x1 46 48+2x1 50+0x29
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x59
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x59
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x59
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x59
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x59
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x59
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x59
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 60m
    exp_samples: []
- name: a new agent fails before its first scrape
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x4
  - series: up{job="spillway",instance="one"}
    values: 1+0x4
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 30 30+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x3
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x3
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x3
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 30 30+0x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x3
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x3
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x3
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x3
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x3
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x3
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x3
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 4m
    exp_samples:
    - labels: '{alertname="SpillwayCompactionRateHigh",severity="critical"}'
      value: 1
- name: a new Prometheus does not page for the past
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: -86400+0x4
  - series: up{job="spillway",instance="one"}
    values: 1+0x4
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 30 30+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x3
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x3
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x3
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 30 30+0x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x3
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x3
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x3
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x3
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x3
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x3
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x3
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 4m
    exp_samples: []
- name: spending triples
  interval: 2m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x810
  - series: up{job="spillway",instance="one"}
    values: 1+0x810
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x809
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x809
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x809
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x809
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x809
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x809
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x809
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x809
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x809
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x809
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x809
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x809
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x809
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x809
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x809
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x809
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x809
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x809
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x809
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x809
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x809
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x809
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x809
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 6666 13333+6667x1 26666 33333+6667x1 46666 53333+6667x1 66666 73333+6667x1 86666 93333+6667x1 106666 113333+6667x1 126666 133333+6667x1 146666 153333+6667x1 166666 173333+6667x1 186666 193333+6667x1 206666 213333+6667x1 226666 233333+6667x1 246666 253333+6667x1 266666 273333+6667x1 286666 293333+6667x1 306666 313333+6667x1 326666 333333+6667x1 346666 353333+6667x1 366666 373333+6667x1 386666 393333+6667x1 406666 413333+6667x1 426666 433333+6667x1 446666 453333+6667x1 466666 473333+6667x1 486666 493333+6667x1 506666 513333+6667x1 526666 533333+6667x1 546666 553333+6667x1 566666 573333+6667x1 586666 593333+6667x1 606666 613333+6667x1 626666 633333+6667x1 646666 653333+6667x1 666666 673333+6667x1 686666 693333+6667x1 706666 713333+6667x1 726666 733333+6667x1 746666 753333+6667x1 766666 773333+6667x1 786666 793333+6667x1 806666 813333+6667x1 826666 833333+6667x1 846666 853333+6667x1 866666 873333+6667x1 886666 893333+6667x1 906666 913333+6667x1 926666 933333+6667x1 946666 953333+6667x1 966666 973333+6667x1 986666 993333+6667x1 1006666 1013333+6667x1 1026666 1033333+6667x1 1046666 1053333+6667x1 1066666 1073333+6667x1 1086666 1093333+6667x1 1106666 1113333+6667x1 1126666 1133333+6667x1 1146666 1153333+6667x1 1166666 1173333+6667x1 1186666 1193333+6667x1 1206666 1213333+6667x1 1226666 1233333+6667x1 1246666 1253333+6667x1 1266666 1273333+6667x1 1286666 1293333+6667x1 1306666 1313333+6667x1 1326666 1333333+6667x1 1346666 1353333+6667x1 1366666 1373333+6667x1 1386666 1393333+6667x1 1406666 1413333+6667x1 1426666 1433333+6667x1 1446666 1453333+6667x1 1466666 1473333+6667x1 1486666 1493333+6667x1 1506666 1513333+6667x1 1526666 1533333+6667x1 1546666 1553333+6667x1 1566666 1573333+6667x1 1586666 1593333+6667x1 1606666 1613333+6667x1 1626666 1633333+6667x1 1646666 1653333+6667x1 1666666 1673333+6667x1 1686666 1693333+6667x1 1706666 1713333+6667x1 1726666 1733333+6667x1 1746666 1753333+6667x1 1766666 1773333+6667x1 1786666 1793333+6667x1 1806666 1813333+6667x1 1826666 1833333+6667x1 1846666 1853333+6667x1 1866666 1873333+6667x1 1886666 1893333+6667x1 1906666 1913333+6667x1 1926666 1933333+6667x1 1946666 1953333+6667x1 1966666 1973333+6667x1 1986666 1993333+6667x1 2006666 2013333+6667x1 2026666 2033333+6667x1 2046666 2053333+6667x1 2066666 2073333+6667x1 2086666 2093333+6667x1 2106666 2113333+6667x1 2126666 2133333+6667x1 2146666 2153333+6667x1 2166666 2173333+6667x1 2186666 2193333+6667x1 2206666 2213333+6667x1 2226666 2233333+6667x1 2246666 2253333+6667x1 2266666 2273333+6667x1 2286666 2293333+6667x1 2306666 2313333+6667x1 2326666 2333333+6667x1 2346666 2353333+6667x1 2366666 2373333+6667x1 2386666 2393333+6667x1 2406666 2413333+6667x1 2426666 2433333+6667x1 2446666 2453333+6667x1 2466666 2473333+6667x1 2486666 2493333+6667x1 2506666 2513333+6667x1 2526666 2533333+6667x1 2546666 2553333+6667x1 2566666 2573333+6667x1 2586666 2593333+6667x1 2606666 2613333+6667x1 2626666 2633333+6667x1 2646666 2653333+6667x1 2666666 2673333+6667x1 2686666 2693333+6667x1 2706666 2713333+6667x1 2726666 2733333+6667x1 2746666 2753333+6667x1 2766666 2773333+6667x1 2786666 2793333+6667x1 2806666 2813333+6667x1 2826666 2833333+6667x1 2846666 2853333+6667x1 2866666 2873333+6667x1 2886666 2893333+6667x1 2906666 2913333+6667x1 2926666 2933333+6667x1 2946666 2953333+6667x1 2966666 2973333+6667x1 2986666 2993333+6667x1 3006666 3013333+6667x1 3026666 3033333+6667x1 3046666 3053333+6667x1 3066666 3073333+6667x1 3086666 3093333+6667x1 3106666 3113333+6667x1 3126666 3133333+6667x1 3146666 3153333+6667x1 3166666 3173333+6667x1 3186666 3193333+6667x1 3206666 3213333+6667x1 3226666 3233333+6667x1 3246666 3253333+6667x1 3266666 3273333+6667x1 3286666 3293333+6667x1 3306666 3313333+6667x1 3326666 3333333+6667x1 3346666 3353333+6667x1 3366666 3373333+6667x1 3386666 3393333+6667x1 3406666 3413333+6667x1 3426666 3433333+6667x1 3446666 3453333+6667x1 3466666 3473333+6667x1 3486666 3493333+6667x1 3506666 3513333+6667x1 3526666 3533333+6667x1 3546666 3553333+6667x1 3566666 3573333+6667x1 3586666 3593333+6667x1 3606666 3613333+6667x1 3626666 3633333+6667x1 3646666 3653333+6667x1 3666666 3673333+6667x1 3686666 3693333+6667x1 3706666 3713333+6667x1 3726666 3733333+6667x1 3746666 3753333+6667x1 3766666 3773333+6667x1 3786666 3793333+6667x1 3806666 3813333+6667x1 3826666 3833333+6667x1 3846666 3853333+6667x1 3866666 3873333+6667x1 3886666 3893333+6667x1 3906666 3913333+6667x1 3926666 3933333+6667x1 3946666 3953333+6667x1 3966666 3973333+6667x1 3986666 3993333+6667x1 4006666 4013333+6667x1 4026666 4033333+6667x1 4046666 4053333+6667x1 4066666 4073333+6667x1 4086666 4093333+6667x1 4106666 4113333+6667x1 4126666 4133333+6667x1 4146666 4153333+6667x1 4166666 4173333+6667x1 4186666 4193333+6667x1 4206666 4213333+6667x1 4226666 4233333+6667x1 4246666 4253333+6667x1 4266666 4273333+6667x1 4286666 4293333+6667x1 4306666 4313333+6667x1 4326666 4333333+6667x1 4346666 4353333+6667x1 4366666 4373333+6667x1 4386666 4393333+6667x1 4406666 4413333+6667x1 4426666 4433333+6667x1 4446666 4453333+6667x1 4466666 4473333+6667x1 4486666 4493333+6667x1 4506666 4513333+6667x1 4526666 4533333+6667x1 4546666 4553333+6667x1 4566666 4573333+6667x1 4586666 4593333+6667x1 4606666 4613333+6667x1 4626666 4633333+6667x1 4646666 4653333+6667x1 4666666 4673333+6667x1 4686666 4693333+6667x1 4706666 4713333+6667x1 4726666 4733333+6667x1 4746666 4753333+6667x1 4766666 4773333+6667x1 4786666 4793333+6667x1 4806666 4813333+6667x1 4826666 4833333+6667x1 4846666 4853333+6667x1 4866666 4873333+6667x1 4886666 4893333+6667x1 4906666 4913333+6667x1 4926666 4933333+6667x1 4946666 4953333+6667x1 4966666 4973333+6667x1 4986666 4993333+6667x1 5006666 5013333+6667x1 5026666 5033333+6667x1 5046666 5053333+6667x1 5066666 5073333+6667x1 5086666 5093333+6667x1 5106666 5113333+6667x1 5126666 5133333+6667x1 5146666 5153333+6667x1 5166666 5173333+6667x1 5186666 5193333+6667x1 5220000+20000x29
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 1620m
    exp_samples:
    - labels: '{alertname="SpillwaySpendingSpike",severity="warning"}'
      value: 1
- name: the working day begins
  interval: 2m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x810
  - series: up{job="spillway",instance="one"}
    values: 1+0x810
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x809
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x809
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x809
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x809
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x809
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x809
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x809
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x809
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x809
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x809
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x809
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x809
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x809
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x809
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x809
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x809
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x809
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x809
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x809
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x809
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x809
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x809
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x809
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 20000+20000x59 1200000+0x719 1220000+20000x29
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 1620m
    exp_samples: []
- name: the store fails under light traffic
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x30
  - series: up{job="spillway",instance="one"}
    values: 1+0x30
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x29
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x29
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x29
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x29
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x29
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x29
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x29
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x29
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x29
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x29
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x29
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x29
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x29
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x29
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x29
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x29
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x29
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x29
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x29
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x1 1 1+0x1 2 2+0x1 3 3+0x1 4 4+0x1 5 5+0x1 6 6+0x1 7 7+0x1 8 8+0x1 9 9+0x1 10
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x29
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x29
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x29
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x29
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 30m
    exp_samples:
    - labels: '{alertname="SpillwayStoreFailing",severity="critical"}'
      value: 1
- name: the target is down
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x4
  - series: up{job="spillway",instance="one"}
    values: 0+0x4
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x3
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x3
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x3
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x3
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x3
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x3
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x3
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x3
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x3
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x3
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 4m
    exp_samples:
    - labels: '{alertname="SpillwayDown",severity="critical"}'
      value: 1
- name: there is no target
  interval: 1m
  input_series:
  - series: spillway_first_seen_timestamp_seconds{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0+0x4
  - series: spillway_steps_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="completed"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="failed"}
    values: 0 0+0x3
  - series: spillway_sends_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",status="awaiting_tools"}
    values: 0 0+0x3
  - series: spillway_sends_failed_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",kind="context_overflow"}
    values: 0 0+0x3
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="ok"}
    values: 0 0+0x3
  - series: spillway_attempts_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",purpose="step",outcome="transient"}
    values: 0 0+0x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="true"}
    values: 0 0+0x3
  - series: spillway_compactions_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="reactive",attempt="1",shortened="false"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="drain"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x3
  - series: spillway_retry_budget_used_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="continuation"}
    values: 0 0+0x3
  - series: spillway_retry_budget_exhausted_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",budget="backoff"}
    values: 0 0+0x3
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="api_error"}
    values: 0 0+0x3
  - series: spillway_hook_skips_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",reason="cancelled"}
    values: 0 0+0x3
  - series: spillway_usage_incomplete_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet"}
    values: 0 0+0x3
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="our_edit"}
    values: 0 0+0x3
  - series: spillway_cache_misses_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",cause="client_change"}
    values: 0 0+0x3
  - series: spillway_store_failures_total{job="spillway",instance="one",operation="write"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="input",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_read",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="cache_write",purpose="step"}
    values: 0 0+0x3
  - series: spillway_tokens_total{job="spillway",instance="one",door="gateway",agent="r&d bot",model="sonnet",type="output",purpose="step"}
    values: 0 0+0x3
  promql_expr_test:
  - expr: count by (alertname, severity) (ALERTS{alertstate="firing"})
    eval_time: 4m
    exp_samples:
    - labels: '{alertname="SpillwayDown",severity="critical"}'
      value: 1
