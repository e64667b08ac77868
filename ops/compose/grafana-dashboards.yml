apiVersion: 1
providers:
  - name: Spillway
    folder: Spillway
    type: file
    options:
      path: /dashboards
