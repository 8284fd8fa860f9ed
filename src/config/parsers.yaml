# The built-in library. Each entry has the form of one under `parsers` in a config.

apache_common:
  type: clf
  types: {status: long, bytes: long}
  fields: [clientip, ident, user, timestamp, request, status, bytes]

apache_combined:
  type: clf
  types: {status: long, bytes: long}
  fields: [clientip, ident, user, timestamp, request, status, bytes, referer, useragent]

aws_s3_access:
  type: clf
  types: {http_status: long, bytes_sent: long, object_size: long, total_time: long, turn_around_time: long,
    key: string, request_id: string, version_id: string}
  fields: [bucket_owner, bucket, time, remote_ip, requester, request_id, operation, key, request, http_status,
    error_code, bytes_sent, object_size, total_time, turn_around_time, referrer, user_agent, version_id]

aws_vpc_flow:
  type: elff
  follow_header: true
  types: {version: long, srcport: long, dstport: long, protocol: long, packets: long, bytes: long,
    start: long, end: long, tcp_flags: long, traffic_path: long, account_id: string, vpc_id: string,
    subnet_id: string, instance_id: string, type: string, pkt_srcaddr: string, pkt_dstaddr: string,
    region: string, az_id: string, sublocation_type: string, sublocation_id: string,
    pkt_src_aws_service: string, pkt_dst_aws_service: string, flow_direction: string, reject_reason: string}
  time_field: start
  fields: [version, account_id, interface_id, srcaddr, dstaddr, srcport, dstport, protocol, packets, bytes,
    start, end, action, log_status]

aws_elb:
  type: elff
  types: {request_processing_time: real, backend_processing_time: real, response_processing_time: real,
    elb_status_code: long, backend_status_code: long, received_bytes: long, sent_bytes: long}
  fields: [timestamp, elb, client_port, backend_port, request_processing_time, backend_processing_time,
    response_processing_time, elb_status_code, backend_status_code, received_bytes, sent_bytes, request,
    user_agent, ssl_cipher, ssl_protocol]

aws_alb:
  type: elff
  types: {request_processing_time: real, target_processing_time: real, response_processing_time: real,
    elb_status_code: long, target_status_code: long, received_bytes: long, sent_bytes: long,
    matched_rule_priority: long}
  fields: [type, timestamp, elb, client_port, target_port, request_processing_time, target_processing_time,
    response_processing_time, elb_status_code, target_status_code, received_bytes, sent_bytes, request,
    user_agent, ssl_cipher, ssl_protocol, target_group_arn, trace_id, domain_name, chosen_cert_arn,
    matched_rule_priority, request_creation_time, actions_executed, redirect_url, error_reason]

aws_cloudfront:
  type: elff
  follow_header: true
  types: {time_taken: real, time_to_first_byte: real, sc_bytes: long, sc_status: long, cs_bytes: long,
    c_port: long, sc_content_len: long, sc_range_start: long, sc_range_end: long, cs_uri_query: string}
  null_value: "-"
  fields: [date, time, x_edge_location, sc_bytes, c_ip, cs_method, cs_host, cs_uri_stem, sc_status,
    cs_referer, cs_user_agent, cs_uri_query, cs_cookie, x_edge_result_type, x_edge_request_id, x_host_header,
    cs_protocol, cs_bytes, time_taken, x_forwarded_for, ssl_protocol, ssl_cipher, x_edge_response_result_type,
    cs_protocol_version, fle_status, fle_encrypted_fields]

palo_alto_traffic:
  type: csv
  time_field: generated_time
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    source_ip, destination_ip, nat_source_ip, nat_destination_ip, rule_name, source_user, destination_user,
    application, virtual_system, source_zone, destination_zone, inbound_interface, outbound_interface,
    log_action, future_use_2, session_id, repeat_count, source_port, destination_port, nat_source_port,
    nat_destination_port, flags, protocol, action, bytes, bytes_sent, bytes_received, packets, start_time,
    elapsed_time, category, future_use_3, sequence_number, action_flags, source_location,
    destination_location, future_use_4, packets_sent, packets_received, session_end_reason,
    device_group_hierarchy_level_1, device_group_hierarchy_level_2, device_group_hierarchy_level_3,
    device_group_hierarchy_level_4, virtual_system_name, device_name, action_source, source_vm_uuid,
    destination_vm_uuid, tunnel_id_imsi, monitor_tag_imei, parent_session_id, parent_start_time, tunnel_type,
    sctp_association_id, sctp_chunks, sctp_chunks_sent, sctp_chunks_received]

palo_alto_threat:
  type: csv
  time_field: generated_time
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    source_ip, destination_ip, nat_source_ip, nat_destination_ip, rule_name, source_user, destination_user,
    application, virtual_system, source_zone, destination_zone, inbound_interface, outbound_interface,
    log_action, future_use_2, session_id, repeat_count, source_port, destination_port, nat_source_port,
    nat_destination_port, flags, protocol, action, url_filename, threat_id, category, severity, direction,
    sequence_number, action_flags, source_location, destination_location, future_use_3, content_type, pcap_id,
    file_digest, cloud, url_index, user_agent, file_type, x_forwarded_for, referer, sender, subject,
    recipient, report_id, device_group_hierarchy_level_1, device_group_hierarchy_level_2,
    device_group_hierarchy_level_3, device_group_hierarchy_level_4, virtual_system_name, device_name,
    future_use_4, source_vm_uuid, destination_vm_uuid, http_method, tunnel_id_imsi, monitor_tag_imei,
    parent_session_id, parent_start_time, tunnel_type, threat_category, content_version, future_use_5,
    sctp_association_id, payload_protocol_id, http_headers]

palo_alto_system:
  type: csv
  time_field: generated_time
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    virtual_system, event_id, object, future_use_2, future_use_3, module, severity, description,
    sequence_number, action_flags, device_group_hierarchy_level_1, device_group_hierarchy_level_2,
    device_group_hierarchy_level_3, device_group_hierarchy_level_4, virtual_system_name, device_name]

palo_alto_config:
  type: csv
  time_field: generated_time
  fields: [future_use_0, receive_time, serial_number, type, subtype, future_use_1, generated_time, host,
    virtual_system, command, admin, client, result, configuration_path, before_change_detail,
    after_change_detail, sequence_number, action_flags, device_group_hierarchy_level_1,
    device_group_hierarchy_level_2, device_group_hierarchy_level_3, device_group_hierarchy_level_4,
    virtual_system_name, device_name]

palo_alto_config_short:
  type: csv
  time_field: generated_time
  fields: [future_use_0, receive_time, serial_number, type, subtype, future_use_1, generated_time, host,
    virtual_system, command, admin, client, result, configuration_path, sequence_number, action_flags,
    device_group_hierarchy_level_1, device_group_hierarchy_level_2, device_group_hierarchy_level_3,
    device_group_hierarchy_level_4, virtual_system_name, device_name]
