name: entra_sign_in
detect:
  - {category: '\w*SignInLogs$', properties: ''}
  - {conditionalAccessStatus: '', createdDateTime: ''}

vendor: Microsoft
product: AAD
# Diagnostic settings wrap what Microsoft Graph gives.
prepare:
  - filter: properties
    parser: {type: json, source_field: properties}
  - eval: {remove: [properties]}
field_map: {id: EventOriginalUid, ipAddress: SrcIpAddr, userAgent: HttpUserAgent, userId: TargetUserId, tenantId: TargetUserScopeId,
  appId: ActingAppId, appDisplayName: ActingAppName, resourceDisplayName: TargetAppName, resourceId: TargetAppId,
  location.city: SrcGeoCity,
  location.state: SrcGeoRegion, location.countryOrRegion: SrcGeoCountry, deviceDetail.operatingSystem: SrcDvcOs, correlationId: TargetSessionId}
asim:
  - schema: Authentication
    fields:
      EventSubType: "isInteractive ? 'Interactive' : undefined"
      EventResult: "(status.errorCode ?? resultType) == 0 ? 'Success' : 'Failure'"
      EventResultDetails: >-
        EventResult == 'Success' ? undefined : {50034: 'No such user', 50126: 'No such user or password', 50053: 'User locked',
        50057: 'User disabled', 50055: 'Password expired', 53003: 'Logon violates policy', 70044: 'Session expired',
        50133: 'Session expired'}[status.errorCode ?? resultType] ?? 'Other'
      EventOriginalResultDetails: "EventResult == 'Success' ? undefined : `${status.errorCode ?? resultType}`"
      TargetUsername: "userPrincipalName || servicePrincipalName"
      TargetUserIdType: "userId ? 'AADID' : undefined"
      TargetAppType: "resourceDisplayName ? 'Resource' : undefined"
