apiVersion: 1
providers:
  - name: Flowfleet
    folder: Flowfleet
    type: file
    options: {path: /run/config/grafana/dashboards}
