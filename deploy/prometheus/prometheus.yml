global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: flowfleet-coordinator
    authorization: {credentials_file: /run/secrets/metrics_password}
    static_configs: [{targets: ["coordinator:8420"]}]

  # Docker's DNS has an address for each replica.
  - job_name: flowfleet-worker
    dns_sd_configs: [{names: [worker], type: A, port: 8421, refresh_interval: 5s}]
