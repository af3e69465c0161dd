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
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: b0cb622455a47f6a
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
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: bad141abce8ed53c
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
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: d9babd7602bd9d57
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
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: b2a19597de72847d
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
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 116847cb81868647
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
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: e5f5c5d5de4bb8c4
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
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 278b18364055e862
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
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 66521f15a730dbd6
    ignore_health_on_host_removal: true
