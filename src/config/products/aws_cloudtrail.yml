name: aws_cloudtrail
detect:
  - {awsRegion: '', eventSource: '', eventName: ''}

vendor: AWS
product: CloudTrail
field_map: {sourceIPAddress: SrcIpAddr, userAgent: HttpUserAgent, eventID: EventOriginalUid, eventType: EventOriginalType,
  errorCode: EventOriginalResultDetails, errorMessage: EventMessage, recipientAccountId: DvcScopeId, awsRegion: DvcZone}
asim:
  - schema: Authentication
    filter: "eventName == 'ConsoleLogin'"
    fields:
      EventSubType: "'Interactive'"
      EventResult: "responseElements.ConsoleLogin == 'Success' ? 'Success' : 'Failure'"
      TargetUsername: "userIdentity.userName ?? userIdentity.arn"
      TargetUserId: userIdentity.principalId
      TargetUserIdType: "TargetUserId ? 'AWSId' : undefined"
      TargetUrl: additionalEventData.LoginTo
      LogonMethod: "additionalEventData.MFAUsed == 'Yes' ? 'MFA' : undefined"
  - schema: AuditEvent
    fields:
      EventType: >-
        {Get: 'Read', List: 'Read', Describe: 'Read', Lookup: 'Read', Head: 'Read', Create: 'Create', Delete: 'Delete', Put: 'Set', Set: 'Set',
        Update: 'Set', Modify: 'Set', Attach: 'Set', Detach: 'Set', Enable: 'Enable', Disable: 'Disable', Start: 'Start', Stop: 'Stop',
        Terminate: 'Terminate', Run: 'Execute', Invoke: 'Execute'}[eventName.match(/^[A-Z][a-z]+/)[0]] ?? (readOnly ? 'Read' : 'Other')
      EventResult: "errorCode ? 'Failure' : 'Success'"
      Operation: eventName
      Object: "resources[0].ARN"
      TargetAppName: eventSource
      TargetAppType: "'Service'"
      ActorUsername: "userIdentity.userName ?? userIdentity.arn ?? userIdentity.invokedBy"
      ActorUserId: userIdentity.principalId
      ActorUserIdType: "ActorUserId ? 'AWSId' : undefined"
