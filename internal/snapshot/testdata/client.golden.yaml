cds of grpc:*:
  - name: api_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
  - name: api_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
  - name: cache_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    lb_policy: RING_HASH
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
  - name: cache_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    lb_policy: RING_HASH
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
eds of grpc:*:
  - cluster_name: api_blue
    endpoints:
      - locality: {}
        lb_endpoints:
          - endpoint:
              address:
                socket_address:
                  address: 10.0.0.1
                  port_value: 80
        load_balancing_weight: 1
  - cluster_name: api_green
    endpoints:
      - locality: {}
        lb_endpoints:
          - endpoint:
              address:
                socket_address:
                  address: 10.0.0.2
                  port_value: 80
        load_balancing_weight: 1
  - cluster_name: cache_blue
    endpoints:
      - locality: {}
        lb_endpoints:
          - endpoint:
              address:
                socket_address:
                  address: 10.0.0.1
                  port_value: 80
        load_balancing_weight: 1
  - cluster_name: cache_green
    endpoints:
      - locality: {}
        lb_endpoints:
          - endpoint:
              address:
                socket_address:
                  address: 10.0.0.2
                  port_value: 80
        load_balancing_weight: 1
lds of grpc:*:
  - name: api
    api_listener:
      api_listener:
        '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
        stat_prefix: api
        rds:
          config_source:
            ads: {}
            resource_api_version: V3
          route_config_name: api
        http_filters:
          - name: envoy.filters.http.router
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  - name: cache
    api_listener:
      api_listener:
        '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
        stat_prefix: cache
        rds:
          config_source:
            ads: {}
            resource_api_version: V3
          route_config_name: cache
        http_filters:
          - name: envoy.filters.http.router
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
rds of grpc:*:
  - name: api
    virtual_hosts:
      - name: api
        domains:
          - '*'
        routes:
          - match:
              prefix: /
              headers:
                - name: x-preview
                  present_match: true
            route:
              cluster: api_green
              retry_policy:
                retry_on: unavailable
                num_retries: 2
              max_stream_duration:
                max_stream_duration: 10s
          - match:
              prefix: /
            route:
              cluster: api_blue
              retry_policy:
                retry_on: unavailable
                num_retries: 2
              max_stream_duration:
                max_stream_duration: 10s
          - match:
              prefix: /
            route:
              cluster: api_blue
              retry_policy:
                retry_on: unavailable
                num_retries: 2
              max_stream_duration:
                max_stream_duration: 10s
          - match:
              prefix: /
            route:
              cluster: api_green
              retry_policy:
                retry_on: unavailable
                num_retries: 2
              max_stream_duration:
                max_stream_duration: 10s
  - name: cache
    virtual_hosts:
      - name: cache
        domains:
          - '*'
        routes:
          - match:
              prefix: /
            route:
              cluster: cache_blue
              hash_policy:
                - filter_state:
                    key: io.grpc.channel_id
          - match:
              prefix: /
            route:
              cluster: cache_blue
              hash_policy:
                - filter_state:
                    key: io.grpc.channel_id
          - match:
              prefix: /
            route:
              cluster: cache_green
              hash_policy:
                - filter_state:
                    key: io.grpc.channel_id
sds of grpc:*: []
