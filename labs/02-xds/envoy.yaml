# From: controlplane bootstrap --node envoy-book --xds controlplane:18000 --admin 0.0.0.0:19901
node:
  id: envoy-book
  cluster: default
  metadata:
    controlplane.sink: true
static_resources:
  clusters:
    - name: controlplane_xds
      type: STRICT_DNS
      connect_timeout: 2s
      load_assignment:
        cluster_name: controlplane_xds
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address:
                      address: controlplane
                      port_value: 18000
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              connection_keepalive:
                interval: 10s
                timeout: 5s
      dns_lookup_family: V4_PREFERRED
dynamic_resources:
  lds_config:
    ads: {}
    initial_fetch_timeout: 0s
    resource_api_version: V3
  cds_config:
    ads: {}
    initial_fetch_timeout: 0s
    resource_api_version: V3
  ads_config:
    api_type: GRPC
    transport_api_version: V3
    grpc_services:
      - envoy_grpc:
          cluster_name: controlplane_xds
          retry_policy:
            retry_back_off:
              base_interval: 0.250s
              max_interval: 1s
    set_node_on_first_message_only: true
stats_sinks:
  - name: envoy.stat_sinks.metrics_service
    typed_config:
      '@type': type.googleapis.com/envoy.config.metrics.v3.MetricsServiceConfig
      grpc_service:
        envoy_grpc:
          cluster_name: controlplane_xds
          retry_policy:
            retry_back_off:
              base_interval: 0.250s
              max_interval: 1s
      transport_api_version: V3
      histogram_emit_mode: HISTOGRAM
stats_config:
  stats_matcher:
    inclusion_list:
      patterns:
        - prefix: http.
        - prefix: listener
        - prefix: server.
        - prefix: runtime.
        - prefix: cluster_manager.
        - prefix: control_plane.
        - prefix: sds.
        - prefix: vhost.
        - prefix: cluster.controlplane_
        - prefix: overload.
        - contains: .upstream_rq_
        - contains: .upstream_cx_active
        - contains: .upstream_cx_connect_fail
        - contains: .upstream_cx_destroy_remote_with_active_rq
        - contains: .grpc.
        - contains: .membership_
        - contains: .remaining_retries
        - contains: .ejections_active
        - contains: .update_rejected
        - contains: .update_success
        - contains: .init_fetch_timeout
  histogram_bucket_settings:
    - match:
        contains: .upstream_rq_time
      buckets:
        - 1
        - 2
        - 5
        - 10
        - 15
        - 20
        - 25
        - 30
        - 40
        - 50
        - 75
        - 100
        - 150
        - 200
        - 250
        - 300
        - 400
        - 500
        - 750
        - 1000
        - 1500
        - 2000
        - 2500
        - 3000
        - 5000
        - 10000
        - 30000
        - 60000
        - 3600000
stats_flush_interval: 1s
admin:
  address:
    socket_address:
      address: 0.0.0.0
      port_value: 19901
  ignore_global_conn_limit: true
overload_manager:
  refresh_interval: 0.250s
  resource_monitors:
    - name: envoy.resource_monitors.global_downstream_max_connections
      typed_config:
        '@type': type.googleapis.com/envoy.extensions.resource_monitors.downstream_connections.v3.DownstreamConnectionsConfig
        max_active_downstream_connections: '50000'
    - name: envoy.resource_monitors.fixed_heap
      typed_config:
        '@type': type.googleapis.com/envoy.extensions.resource_monitors.fixed_heap.v3.FixedHeapConfig
        max_heap_size_bytes: '2147483648'
  actions:
    - name: envoy.overload_actions.shrink_heap
      triggers:
        - name: envoy.resource_monitors.fixed_heap
          threshold:
            value: 0.95
    - name: envoy.overload_actions.stop_accepting_requests
      triggers:
        - name: envoy.resource_monitors.fixed_heap
          threshold:
            value: 0.98
