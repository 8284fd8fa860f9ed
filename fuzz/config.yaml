# An input's first byte chooses the source whose name starts with it.
memory: 32MB
threads: 1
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
  - {name: Markup, type: stdin, parser: xml}
  - {name: Grok, type: stdin, parser: none, pipelines: [grok]}
pipelines:
  - name: grok
    functions:
      - parser: {type: grok, pattern: "%{TIMESTAMP_ISO8601:t} %{IP:s}(?: %{NUMBER:n})? %{GREEDYDATA:message}"}
      - parser: {type: auto, source_field: message}
  - name: nothing
    functions: []
  - name: mask
    functions:
      - mask:
          rules:
            - {regex: '"s":"[^"]*"|s=\S+', replace: "'s=\"<&,'"}
            - {regex: '\w+@\w+|\d{4}', replace: "C.Mask.md5(g0 + n, 6)"}
            - {regex: hunter2, replace: "'*'"}
  - name: mask after edits
    functions:
      - parser: {source_field: message}
      - eval: {add: {d: "d ?? s.split(',')", o.copy: s}, remove: [o.x.1]}
      - unroll: {field: d}
      - mask: {fields: [s, o.*], rules: [{regex: '^.{2}', replace: "'é'"}]}
      - mask: {rules: [{regex: hunter2, replace: "'*'"}]}
  - name: edits
    functions:
      - sampling: {rate: 2}
        filter: n > 5
      - regex_extract: {regex: '(?<_NAME_0>\w+)=(?<_VALUE_0>\S*)'}
      - rename: {s: o.s, r: s}
      - numerify: {fields: ["*", "o.*"]}
      - eval: {add: {m: "JSON.parse(_raw)", b: "_raw.replace(/(\\d)+/g, '$1$`').length > n", g: "'ab'.repeat(n)"}}
      - unroll: {field: o.x}
      - parser: {type: kv, mode: serialize, fields_filter: "value != n", destination_field: line}
targets:
  - name: fuzzed
    properties:
      endpoint: local
      schema: "_raw:string,_time:datetime,s:string,n:long,i:int,r:real,m:decimal,b:bool,t:datetime,p:timespan,\
        g:guid,d:dynamic,OInner:long,AdditionalFields:dynamic"
