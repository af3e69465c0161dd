cds of *:
  - name: grpc_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    health_checks:
      - timeout: 2s
        interval: 2s
        unhealthy_threshold: 2
        healthy_threshold: 2
        grpc_health_check:
          authority: localhost
        no_traffic_interval: 2s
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
      interval: 1s
      base_ejection_time: 5s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 5
      enforcing_local_origin_success_rate: 0
      max_ejection_time: 30s
      successful_active_health_check_uneject_host: false
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 1ed2cb35b850cdc7
    ignore_health_on_host_removal: true
  - name: grpc_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    health_checks:
      - timeout: 2s
        interval: 2s
        unhealthy_threshold: 2
        healthy_threshold: 2
        grpc_health_check:
          authority: localhost
        no_traffic_interval: 2s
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
      interval: 1s
      base_ejection_time: 5s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 5
      enforcing_local_origin_success_rate: 0
      max_ejection_time: 30s
      successful_active_health_check_uneject_host: false
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 808370be43a04687
    ignore_health_on_host_removal: true
  - name: http2_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    health_checks:
      - timeout: 2s
        interval: 2s
        unhealthy_threshold: 2
        healthy_threshold: 2
        http_health_check:
          host: http2.test
          path: /ready
          expected_statuses:
            - start: '200'
              end: '300'
          codec_client_type: HTTP2
        no_traffic_interval: 2s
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
      interval: 1s
      base_ejection_time: 5s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 5
      enforcing_local_origin_success_rate: 0
      max_ejection_time: 30s
      successful_active_health_check_uneject_host: false
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 98d9b8d4ebd6ef30
    ignore_health_on_host_removal: true
  - name: http2_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    health_checks:
      - timeout: 2s
        interval: 2s
        unhealthy_threshold: 2
        healthy_threshold: 2
        http_health_check:
          host: http2.test
          path: /ready
          expected_statuses:
            - start: '200'
              end: '300'
          codec_client_type: HTTP2
        no_traffic_interval: 2s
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
      interval: 1s
      base_ejection_time: 5s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 5
      enforcing_local_origin_success_rate: 0
      max_ejection_time: 30s
      successful_active_health_check_uneject_host: false
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 069b9fd689cb7ff9
    ignore_health_on_host_removal: true
  - name: http_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    health_checks:
      - timeout: 3s
        interval: 1s
        unhealthy_threshold: 4
        healthy_threshold: 5
        http_health_check:
          host: http.test
          path: /ready
          expected_statuses:
            - start: '200'
              end: '300'
        no_traffic_interval: 1s
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
    outlier_detection:
      interval: 1s
      base_ejection_time: 5s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 25
      enforcing_local_origin_success_rate: 0
      max_ejection_time: 30s
      successful_active_health_check_uneject_host: false
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 6da27eac244a6622
    ignore_health_on_host_removal: true
  - name: http_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    health_checks:
      - timeout: 3s
        interval: 1s
        unhealthy_threshold: 4
        healthy_threshold: 5
        http_health_check:
          host: http.test
          path: /ready
          expected_statuses:
            - start: '200'
              end: '300'
        no_traffic_interval: 1s
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
    outlier_detection:
      interval: 1s
      base_ejection_time: 5s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 25
      enforcing_local_origin_success_rate: 0
      max_ejection_time: 30s
      successful_active_health_check_uneject_host: false
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 2b98bea8bde96f54
    ignore_health_on_host_removal: true
  - name: tcp_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    health_checks:
      - timeout: 2s
        interval: 2s
        unhealthy_threshold: 2
        healthy_threshold: 2
        tcp_health_check: {}
        no_traffic_interval: 2s
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
    outlier_detection:
      interval: 1s
      base_ejection_time: 5s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 25
      enforcing_local_origin_success_rate: 0
      max_ejection_time: 30s
      successful_active_health_check_uneject_host: false
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 32daf71906517549
    ignore_health_on_host_removal: true
  - name: tcp_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    health_checks:
      - timeout: 2s
        interval: 2s
        unhealthy_threshold: 2
        healthy_threshold: 2
        tcp_health_check: {}
        no_traffic_interval: 2s
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
    outlier_detection:
      interval: 1s
      base_ejection_time: 5s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      split_external_local_origin_errors: true
      consecutive_local_origin_failure: 25
      enforcing_local_origin_success_rate: 0
      max_ejection_time: 30s
      successful_active_health_check_uneject_host: false
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: e23a2507eac8e862
    ignore_health_on_host_removal: true
