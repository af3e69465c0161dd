cds of *:
  - name: cookie_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: MAGLEV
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
          digest: c16bbdcbd2e569d4
    ignore_health_on_host_removal: true
  - name: cookie_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: MAGLEV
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
          digest: b21df18297253d5f
    ignore_health_on_host_removal: true
  - name: header_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: MAGLEV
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
          digest: 5544bb26b76b9d74
    ignore_health_on_host_removal: true
  - name: header_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: MAGLEV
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
          digest: f59c0c93c5e15fa8
    ignore_health_on_host_removal: true
  - name: ip_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: MAGLEV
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
          digest: 2f547355ee5e68db
    ignore_health_on_host_removal: true
  - name: ip_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: MAGLEV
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
          digest: 0cd1d0fcb94417c1
    ignore_health_on_host_removal: true
  - name: least_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: LEAST_REQUEST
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
          digest: 1ab1b8f9bbdc162b
    ignore_health_on_host_removal: true
  - name: least_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: LEAST_REQUEST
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
          digest: 28f1fedf3c743f92
    ignore_health_on_host_removal: true
  - name: query_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: MAGLEV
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
          digest: 4ddcfb6c29e83ab7
    ignore_health_on_host_removal: true
  - name: query_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    lb_policy: MAGLEV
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
          digest: 0d2495355f2f4a54
    ignore_health_on_host_removal: true
rds of *:
  - name: main_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - name: cookie
            match:
              path_separated_prefix: /cookie
            route:
              cluster: cookie_blue
              timeout: 0s
              idle_timeout: 0s
              hash_policy:
                - cookie:
                    name: user
          - name: header
            match:
              path_separated_prefix: /header
            route:
              cluster: header_blue
              timeout: 0s
              idle_timeout: 0s
              hash_policy:
                - header:
                    header_name: x-user
          - name: least
            match:
              path_separated_prefix: /least
            route:
              cluster: least_blue
              timeout: 0s
              idle_timeout: 0s
          - name: query
            match:
              path_separated_prefix: /query
            route:
              cluster: query_blue
              timeout: 0s
              idle_timeout: 0s
              hash_policy:
                - query_parameter:
                    name: user
          - name: ip
            match:
              path_separated_prefix: /ip
            route:
              cluster: ip_blue
              timeout: 0s
              idle_timeout: 0s
              hash_policy:
                - header:
                    header_name: x-envoy-external-address
                  terminal: true
                - connection_properties:
                    source_ip: true
      - name: controlplane-ping.invalid
        domains:
          - controlplane-ping.invalid
        routes:
          - match:
              prefix: /
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: 8ec132b687f018d6e3059e76bb2e79c34a064ef0fc170fe9e0c16afc699b8e91
            direct_response:
              status: 200
            response_headers_to_add:
              - header:
                  key: x-controlplane-node
                  value: '%CEL(xds.node.id)%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - header:
                  key: x-controlplane-table
                  value: 23a89bca40baabbd
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: 23a89bca40baabbd
