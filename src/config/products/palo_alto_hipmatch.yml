name: palo_alto_hipmatch
detect:
  - {message: '([A-Z][a-z]{2} [ \d]\d [\d:]{8} )?\d*,\d+[/-]\d+[/-][^,]*,[^,]*,HIP-?MATCH,'}
  - {type: 'HIP-?MATCH$', future_use_0: ''}

vendor: Palo Alto
product: PanOS
replaces_message: true
functions:
  - parser: {library: palo_alto_hipmatch, source_field: message}
