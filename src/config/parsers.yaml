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
  types: {serial_number: string, rule_name: string, source_user: string, destination_user: string,
    source_zone: string, destination_zone: string, session_id: long, repeat_count: long, source_port: long,
    destination_port: long, nat_source_port: long, nat_destination_port: long, bytes: long, bytes_sent: long,
    bytes_received: long, packets: long, elapsed_time: long, packets_sent: long, packets_received: long,
    device_name: string, host_id: string, user_device_serial_number: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    source_ip, destination_ip, nat_source_ip, nat_destination_ip, rule_name, source_user, destination_user,
    application, virtual_system, source_zone, destination_zone, inbound_interface, outbound_interface,
    log_action, future_use_2, session_id, repeat_count, source_port, destination_port, nat_source_port,
    nat_destination_port, flags, protocol, action, bytes, bytes_sent, bytes_received, packets, start_time,
    elapsed_time, category, future_use_3, sequence_number, action_flags, source_location, destination_location,
    future_use_4, packets_sent, packets_received, session_end_reason, device_group_hierarchy_level_1,
    device_group_hierarchy_level_2, device_group_hierarchy_level_3, device_group_hierarchy_level_4,
    virtual_system_name, device_name, action_source, source_vm_uuid, destination_vm_uuid, tunnel_id_imsi,
    monitor_tag_imei, parent_session_id, parent_start_time, tunnel_type, sctp_association_id, sctp_chunks,
    sctp_chunks_sent, sctp_chunks_received, rule_uuid, http2_connection, app_flap_count, policy_id,
    link_switches, sdwan_cluster, sdwan_device_type, sdwan_cluster_type, sdwan_site, dynamic_user_group_name,
    xff_address, source_device_category, source_device_profile, source_device_model, source_device_vendor,
    source_device_os_family, source_device_os_version, source_hostname, source_mac_address,
    destination_device_category, destination_device_profile, destination_device_model,
    destination_device_vendor, destination_device_os_family, destination_device_os_version,
    destination_hostname, destination_mac_address, container_id, pod_namespace, pod_name,
    source_external_dynamic_list, destination_external_dynamic_list, host_id, user_device_serial_number,
    source_dynamic_address_group, destination_dynamic_address_group, session_owner, high_resolution_timestamp,
    slice_service_type, slice_differentiator, application_subcategory, application_category,
    application_technology, application_risk, application_characteristic, application_container,
    tunneled_application, application_saas, application_sanctioned_state, offloaded, flow_type, cluster_name]

palo_alto_threat:
  type: csv
  time_field: generated_time
  types: {serial_number: string, rule_name: string, source_user: string, destination_user: string,
    source_zone: string, destination_zone: string, session_id: long, repeat_count: long, source_port: long,
    destination_port: long, nat_source_port: long, nat_destination_port: long, threat_id: string,
    device_name: string, host_id: string, user_device_serial_number: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    source_ip, destination_ip, nat_source_ip, nat_destination_ip, rule_name, source_user, destination_user,
    application, virtual_system, source_zone, destination_zone, inbound_interface, outbound_interface,
    log_action, future_use_2, session_id, repeat_count, source_port, destination_port, nat_source_port,
    nat_destination_port, flags, protocol, action, url_filename, threat_id, category, severity, direction,
    sequence_number, action_flags, source_location, destination_location, future_use_3, content_type, pcap_id,
    file_digest, cloud, url_index, user_agent, file_type, x_forwarded_for, referer, sender, subject, recipient,
    report_id, device_group_hierarchy_level_1, device_group_hierarchy_level_2, device_group_hierarchy_level_3,
    device_group_hierarchy_level_4, virtual_system_name, device_name, future_use_4, source_vm_uuid,
    destination_vm_uuid, http_method, tunnel_id_imsi, monitor_tag_imei, parent_session_id, parent_start_time,
    tunnel_type, threat_category, content_version, future_use_5, sctp_association_id, payload_protocol_id,
    http_headers, url_category_list, rule_uuid, http2_connection, dynamic_user_group_name, xff_address,
    source_device_category, source_device_profile, source_device_model, source_device_vendor,
    source_device_os_family, source_device_os_version, source_hostname, source_mac_address,
    destination_device_category, destination_device_profile, destination_device_model,
    destination_device_vendor, destination_device_os_family, destination_device_os_version,
    destination_hostname, destination_mac_address, container_id, pod_namespace, pod_name,
    source_external_dynamic_list, destination_external_dynamic_list, host_id, user_device_serial_number,
    domain_external_dynamic_list, source_dynamic_address_group, destination_dynamic_address_group, partial_hash,
    high_resolution_timestamp, reason, justification, slice_service_type, application_subcategory,
    application_category, application_technology, application_risk, application_characteristic,
    application_container, tunneled_application, application_saas, application_sanctioned_state,
    cloud_report_id, cluster_name, flow_type]

palo_alto_system:
  type: csv
  time_field: generated_time
  types: {serial_number: string, device_name: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    virtual_system, event_id, object, future_use_2, future_use_3, module, severity, description,
    sequence_number, action_flags, device_group_hierarchy_level_1, device_group_hierarchy_level_2,
    device_group_hierarchy_level_3, device_group_hierarchy_level_4, virtual_system_name, device_name,
    future_use_4, future_use_5, high_resolution_timestamp]

palo_alto_config:
  type: csv
  time_field: generated_time
  types: {serial_number: string, device_name: string}
  fields: [future_use_0, receive_time, serial_number, type, subtype, future_use_1, generated_time, host,
    virtual_system, command, admin, client, result, configuration_path, before_change_detail,
    after_change_detail, sequence_number, action_flags, device_group_hierarchy_level_1,
    device_group_hierarchy_level_2, device_group_hierarchy_level_3, device_group_hierarchy_level_4,
    virtual_system_name, device_name, device_group, audit_comment, future_use_2, high_resolution_timestamp]

palo_alto_config_short:
  type: csv
  time_field: generated_time
  types: {serial_number: string, device_name: string}
  fields: [future_use_0, receive_time, serial_number, type, subtype, future_use_1, generated_time, host,
    virtual_system, command, admin, client, result, configuration_path, sequence_number, action_flags,
    device_group_hierarchy_level_1, device_group_hierarchy_level_2, device_group_hierarchy_level_3,
    device_group_hierarchy_level_4, virtual_system_name, device_name, device_group, audit_comment, future_use_2,
    high_resolution_timestamp]

palo_alto_userid:
  type: csv
  time_field: generated_time
  types: {serial_number: string, user: string, repeat_count: long, source_port: long, destination_port: long,
    device_name: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    virtual_system, source_ip, user, data_source_name, event_id, repeat_count, timeout_threshold, source_port,
    destination_port, data_source, data_source_type, sequence_number, action_flags,
    device_group_hierarchy_level_1, device_group_hierarchy_level_2, device_group_hierarchy_level_3,
    device_group_hierarchy_level_4, virtual_system_name, device_name, virtual_system_id, factor_type,
    factor_completion_time, factor_number, user_group_flags, user_by_source, tag_name,
    high_resolution_timestamp, origin_data_source, future_use_2, cluster_name]

palo_alto_hipmatch:
  type: csv
  time_field: generated_time
  types: {serial_number: string, source_user: string, repeat_count: long, device_name: string, host_id: string,
    user_device_serial_number: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    source_user, virtual_system, machine_name, operating_system, source_ip, hip, repeat_count, hip_type,
    future_use_2, future_use_3, sequence_number, action_flags, device_group_hierarchy_level_1,
    device_group_hierarchy_level_2, device_group_hierarchy_level_3, device_group_hierarchy_level_4,
    virtual_system_name, device_name, virtual_system_id, source_ipv6, host_id, user_device_serial_number,
    device_mac_address, high_resolution_timestamp, cluster_name]

palo_alto_globalprotect:
  type: csv
  time_field: generated_time
  types: {serial_number: string, source_user: string, host_id: string, user_device_serial_number: string,
    client_version: string, repeat_count: long, device_name: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    virtual_system, event_id, stage, auth_method, tunnel_type, source_user, source_region, machine_name,
    public_ip, public_ipv6, private_ip, private_ipv6, host_id, user_device_serial_number, client_version,
    client_os, client_os_version, repeat_count, reason, error, description, status, location, login_duration,
    connect_method, error_code, portal, sequence_number, action_flags, high_resolution_timestamp,
    selection_type, response_time, priority, attempted_gateways, gateway, device_group_hierarchy_level_1,
    device_group_hierarchy_level_2, device_group_hierarchy_level_3, device_group_hierarchy_level_4,
    virtual_system_name, device_name, virtual_system_id, cluster_name]

palo_alto_auth:
  type: csv
  time_field: generated_time
  types: {serial_number: string, user: string, repeat_count: long, device_name: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    virtual_system, source_ip, user, normalized_user, object, authentication_policy, repeat_count,
    authentication_id, factor_vendor, log_action, server_profile, description, client_type, event_type,
    factor_number, sequence_number, action_flags, device_group_hierarchy_level_1,
    device_group_hierarchy_level_2, device_group_hierarchy_level_3, device_group_hierarchy_level_4,
    virtual_system_name, device_name, virtual_system_id, authentication_protocol, rule_uuid,
    high_resolution_timestamp]

palo_alto_correlation:
  type: csv
  time_field: generated_time
  types: {serial_number: string, source_user: string, device_name: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    source_ip, source_user, virtual_system, category, severity, device_group_hierarchy_level_1,
    device_group_hierarchy_level_2, device_group_hierarchy_level_3, device_group_hierarchy_level_4,
    virtual_system_name, device_name, virtual_system_id, object_name, object_id, evidence]

palo_alto_decryption:
  type: csv
  time_field: generated_time
  types: {serial_number: string, rule_name: string, source_user: string, destination_user: string,
    source_zone: string, destination_zone: string, session_id: long, repeat_count: long, source_port: long,
    destination_port: long, nat_source_port: long, nat_destination_port: long,
    certificate_serial_number: string, device_name: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time,
    source_ip, destination_ip, nat_source_ip, nat_destination_ip, rule_name, source_user, destination_user,
    application, virtual_system, source_zone, destination_zone, inbound_interface, outbound_interface,
    log_action, time_logged, session_id, repeat_count, source_port, destination_port, nat_source_port,
    nat_destination_port, flags, protocol, action, tunnel, future_use_2, future_use_3, source_vm_uuid,
    destination_vm_uuid, rule_uuid, client_to_firewall_stage, firewall_to_server_stage, tls_version,
    key_exchange_algorithm, encryption_algorithm, hash_algorithm, policy_name, elliptic_curve, error_index,
    root_status, chain_status, proxy_type, certificate_serial_number, fingerprint, certificate_start_date,
    certificate_end_date, certificate_version, certificate_size, common_name_length, issuer_common_name_length,
    root_common_name_length, sni_length, certificate_flags, subject_common_name, issuer_common_name,
    root_common_name, server_name_indication, error, container_id, pod_namespace, pod_name,
    source_external_dynamic_list, destination_external_dynamic_list, source_dynamic_address_group,
    destination_dynamic_address_group, high_resolution_timestamp, source_device_category, source_device_profile,
    source_device_model, source_device_vendor, source_device_os_family, source_device_os_version,
    source_hostname, source_mac_address, destination_device_category, destination_device_profile,
    destination_device_model, destination_device_vendor, destination_device_os_family,
    destination_device_os_version, destination_hostname, destination_mac_address, sequence_number, action_flags,
    device_group_hierarchy_level_1, device_group_hierarchy_level_2, device_group_hierarchy_level_3,
    device_group_hierarchy_level_4, virtual_system_name, device_name, virtual_system_id,
    application_subcategory, application_category, application_technology, application_risk,
    application_characteristic, application_container, application_saas, application_sanctioned_state,
    cluster_name]

palo_alto_other:
  type: csv
  time_field: generated_time
  types: {serial_number: string}
  fields: [future_use_0, receive_time, serial_number, type, threat_content_type, future_use_1, generated_time]
