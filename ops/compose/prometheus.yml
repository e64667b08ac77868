global:
  scrape_interval: 15s
  evaluation_interval: 15s
  # Where the alerts' links lead, as a browser reaches them.
  external_labels:
    spillway_url: http://localhost:8787
    spillway_runbook: http://localhost:9090/user/runbook.txt

rule_files: [rules.yml]

alerting:
  alertmanagers:
    - static_configs:
        - targets: ["alertmanager:9093"]

scrape_configs:
  - job_name: spillway
    authorization:
      credentials_file: /run/secrets/spillway_token
    static_configs:
      - targets: ["spillway:8787"]
