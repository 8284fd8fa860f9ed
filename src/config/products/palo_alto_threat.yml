name: palo_alto_threat
detect:
  - {message: '((Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,THREAT,'}
  - {type: 'THREAT$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_threat, source_field: message}
field_map: {threat_content_type: EventOriginalSubType, type: EventOriginalType, threat_category: ThreatCategory, direction: '',
  threat_id: '', category: UrlCategory}
asim:
  - schema: WebSession
    filter: "threat_content_type == 'url'"
    fields:
      Url: "url_filename.includes('://') ? url_filename : `${destination_port == 443 || application == 'ssl' ? 'https' : 'http'}://${url_filename}`"
  - schema: NetworkSession
    fields:
      ThreatName: 'threat_id.match(/^(.+)\(\d+\)$/)[1]'
      ThreatId: 'threat_id.match(/\((\d+)\)$/)[1] ?? threat_id'
