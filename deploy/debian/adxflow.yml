# As it stands, this takes logs over HTTP from this machine and delivers them to the embedded cluster.
# /usr/share/doc/adxflow has the manual. Secrets go in /etc/adxflow/environment, and are read here as ${NAME}.
data_dir: /var/lib/adxflow

sources:
  - name: web
    type: http
    properties:
      listen: 127.0.0.1:8080

targets:
  - name: adx
    properties:
      # Such as https://NAME.REGION.kusto.windows.net
      endpoint: local
      database: logs
      table: events
