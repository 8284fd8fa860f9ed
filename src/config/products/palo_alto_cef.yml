name: palo_alto_cef
detect:
  - {deviceVendor: 'Palo Alto Networks$', deviceProduct: '(PAN-OS|LF)$'}

vendor: Palo Alto
product: PanOS
asim:
  - schema: WebSession
    filter: "name == 'url' || deviceEventClassId == 'url'"
    fields:
      Url: "request.includes('://') ? request : request ? `${dpt == 443 ? 'https' : 'http'}://${request}` : undefined"
  - schema: NetworkSession
    filter: "src && dst && act"
    fields:
      NetworkRuleName: "cs1Label == 'Rule' ? cs1 : undefined"
