# An input's first byte chooses the source whose name starts with it.
parsers:
  bars: {type: delimited, delimiter: "|", fields: [t, n, s, r], time_field: t}
  loose: {type: kv, clean_fields: true, allowed_key_chars: [":"], allowed_value_chars: [" "]}
  spaced: {type: clf, fields: [t, n, s, r]}
sources:
  - {name: Auto, type: stdin, parser: auto, timezone: America/New_York}
  - {name: Json, type: stdin, parser: json}
  - {name: Csv, type: stdin, parser: csv}
  - {name: Delimited, type: stdin, parser: bars}
  - {name: Kv, type: stdin, parser: kv}
  - {name: kv with options, type: stdin, parser: loose}
  - {name: Web, type: stdin, parser: clf}
  - {name: web with fields, type: stdin, parser: spaced}
  - {name: Elff, type: stdin, parser: elff}
  - {name: Syslog, type: stdin, parser: syslog}
  - {name: cef, type: stdin, parser: cef}
  - {name: Leef, type: stdin, parser: leef}
  - {name: Grok, type: stdin, parser: none, pipelines: [grok]}
pipelines:
  - name: grok
    functions:
      - parser: {type: grok, pattern: "%{TIMESTAMP_ISO8601:t} %{IP:s}(?: %{NUMBER:n})? %{GREEDYDATA:message}"}
      - parser: {type: auto, source_field: message}
targets:
  - name: fuzzed
    properties:
      endpoint: local
      schema: "_raw:string,_time:datetime,s:string,n:long,i:int,r:real,m:decimal,b:bool,t:datetime,p:timespan,\
        g:guid,d:dynamic,OInner:long,AdditionalFields:dynamic"
