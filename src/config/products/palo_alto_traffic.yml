name: palo_alto_traffic
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,TRAFFIC,'}
  - {type: 'TRAFFIC$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_traffic, source_field: message}
field_map: {threat_content_type: EventOriginalSubType, type: EventOriginalType, category: UrlCategory}
asim:
  - schema: NetworkSession
    fields:
      EventSubType: "{start: 'Start', end: 'End'}[threat_content_type]"
      NetworkDuration: "elapsed_time ? elapsed_time * 1000 : undefined"
