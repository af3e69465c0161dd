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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 6975e913d5e1c617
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: a229dae6e2775ba5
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 77fc836a7a31120c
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 93f0da77a7a4741a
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 72d0476c6f3730a3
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 6777c198af3ee520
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: e348dfd86fbf9c3f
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: be71270b69c52d5e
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: c55633f285d598ad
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
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold: {}
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: d60e401e85381033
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
                    exact: TOKEN
            direct_response:
              status: 200
            response_headers_to_add:
              - header:
                  key: x-controlplane-node
                  value: '%CEL(xds.node.id)%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - header:
                  key: x-controlplane-table
                  value: ff9db8514df399c3
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: ff9db8514df399c3
