route:
  receiver: tickets
  # One notification for an agent, however many of its alerts fire.
  group_by: [job, agent]
  group_wait: 30s
  group_interval: 5m
  repeat_interval: 4h
  routes:
    - matchers: ['severity="critical"']
      receiver: pager

inhibit_rules:
  - source_matchers: ['severity="critical"', 'agent=~".+"']
    target_matchers: ['severity="warning"']
    equal: [job, agent]

# These deliver nowhere until you add, for example:
#   webhook_configs:
#     - url: https://example.com/hook
receivers:
  - name: pager
  - name: tickets
