# Every web process gives the same figures, so scrape one address in front of them all.
rule_files: [alerts.yml]

scrape_configs:
  - job_name: paykeel
    scrape_interval: 15s
    authorization:
      credentials_file: /etc/prometheus/paykeel-token # Holds METRICS_TOKEN.
    static_configs:
      - targets: ["paykeel-web:8000"]
