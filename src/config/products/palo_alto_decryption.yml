name: palo_alto_decryption
detect:
  - {message: '([A-Z][a-z]{2} [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,DECRYPTION,'}
  - {type: 'DECRYPTION$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_decryption, source_field: message}
field_map: {type: EventOriginalType, error: EventOriginalResultDetails}
asim:
  - schema: NetworkSession
