- name: api_blue
  type: EDS
  eds_cluster_config:
    eds_config:
      ads: {}
      resource_api_version: V3
  connect_timeout: 3s
  circuit_breakers:
    thresholds:
      - max_connections: 1000000000
        max_pending_requests: 1000000000
        max_requests: 1000000000
        max_retries: 1000000000
        track_remaining: true
  typed_extension_protocol_options:
    envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
      '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
      explicit_http_config:
        http2_protocol_options: {}
  outlier_detection:
    base_ejection_time: 10s
    max_ejection_percent: 50
    enforcing_consecutive_5xx: 0
    enforcing_success_rate: 0
    consecutive_gateway_failure: 5
    enforcing_consecutive_gateway_failure: 100
    max_ejection_time: 60s
  common_lb_config:
    healthy_panic_threshold:
      value: 1
    update_merge_window: 0s
  transport_socket:
    name: envoy.transport_sockets.tls
    typed_config:
      '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
      common_tls_context:
        tls_params:
          tls_maximum_protocol_version: TLSv1_3
        combined_validation_context:
          default_validation_context:
            match_typed_subject_alt_names:
              - san_type: DNS
                matcher:
                  exact: api.internal
          validation_context_sds_secret_config:
            name: service:api:ca
            sds_config:
              ads: {}
              resource_api_version: V3
        alpn_protocols:
          - h2
      sni: api.internal
  metadata:
    filter_metadata:
      controlplane:
        digest: 56a74ce865ff73b5
  ignore_health_on_host_removal: true
- name: api_green
  type: EDS
  eds_cluster_config:
    eds_config:
      ads: {}
      resource_api_version: V3
  connect_timeout: 3s
  circuit_breakers:
    thresholds:
      - max_connections: 1000000000
        max_pending_requests: 1000000000
        max_requests: 1000000000
        max_retries: 1000000000
        track_remaining: true
  typed_extension_protocol_options:
    envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
      '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
      explicit_http_config:
        http2_protocol_options: {}
  outlier_detection:
    base_ejection_time: 10s
    max_ejection_percent: 50
    enforcing_consecutive_5xx: 0
    enforcing_success_rate: 0
    consecutive_gateway_failure: 5
    enforcing_consecutive_gateway_failure: 100
    max_ejection_time: 60s
  common_lb_config:
    healthy_panic_threshold:
      value: 1
    update_merge_window: 0s
  transport_socket:
    name: envoy.transport_sockets.tls
    typed_config:
      '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
      common_tls_context:
        tls_params:
          tls_maximum_protocol_version: TLSv1_3
        combined_validation_context:
          default_validation_context:
            match_typed_subject_alt_names:
              - san_type: DNS
                matcher:
                  exact: api.internal
          validation_context_sds_secret_config:
            name: service:api:ca
            sds_config:
              ads: {}
              resource_api_version: V3
        alpn_protocols:
          - h2
      sni: api.internal
  metadata:
    filter_metadata:
      controlplane:
        digest: 1518120a7d665439
  ignore_health_on_host_removal: true
- name: site_blue
  type: EDS
  eds_cluster_config:
    eds_config:
      ads: {}
      resource_api_version: V3
  connect_timeout: 0.500s
  circuit_breakers:
    thresholds:
      - max_connections: 1000000000
        max_pending_requests: 1000000000
        max_requests: 1000000000
        max_retries: 1000000000
        track_remaining: true
  outlier_detection:
    base_ejection_time: 10s
    max_ejection_percent: 50
    enforcing_consecutive_5xx: 0
    enforcing_success_rate: 0
    consecutive_gateway_failure: 25
    enforcing_consecutive_gateway_failure: 100
    max_ejection_time: 60s
  common_lb_config:
    healthy_panic_threshold:
      value: 1
    update_merge_window: 0s
  metadata:
    filter_metadata:
      controlplane:
        digest: 1625c723469a57f6
- name: site_green
  type: EDS
  eds_cluster_config:
    eds_config:
      ads: {}
      resource_api_version: V3
  connect_timeout: 0.500s
  circuit_breakers:
    thresholds:
      - max_connections: 1000000000
        max_pending_requests: 1000000000
        max_requests: 1000000000
        max_retries: 1000000000
        track_remaining: true
  outlier_detection:
    base_ejection_time: 10s
    max_ejection_percent: 50
    enforcing_consecutive_5xx: 0
    enforcing_success_rate: 0
    consecutive_gateway_failure: 25
    enforcing_consecutive_gateway_failure: 100
    max_ejection_time: 60s
  common_lb_config:
    healthy_panic_threshold:
      value: 1
    update_merge_window: 0s
  metadata:
    filter_metadata:
      controlplane:
        digest: 25c5c0d0fcac26fc
