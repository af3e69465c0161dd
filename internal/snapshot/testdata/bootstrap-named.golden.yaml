node:
  id: edge-1
  cluster: edge
  metadata:
    controlplane.sink: true
static_resources:
  clusters:
    - name: controlplane_xds
      type: STATIC
      connect_timeout: 2s
      load_assignment:
        cluster_name: controlplane_xds
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address:
                      address: 127.0.0.1
                      port_value: 18000
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          '@type': type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options:
              connection_keepalive:
                interval: 10s
                timeout: 5s
      transport_socket:
        name: envoy.transport_sockets.tls
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.UpstreamTlsContext
          common_tls_context:
            tls_params:
              tls_maximum_protocol_version: TLSv1_3
            validation_context:
              trusted_ca:
                filename: /etc/ssl/certs/ca-certificates.crt
              match_typed_subject_alt_names:
                - san_type: DNS
                  matcher:
                    exact: xds.test
            alpn_protocols:
              - h2
          sni: xds.test
    - name: controlplane_standby
      type: STRICT_DNS
      connect_timeout: 2s
      load_assignment:
        cluster_name: controlplane_standby
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address:
                      address: localhost
                      port_value: 18001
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
      - envoy_grpc:
          cluster_name: controlplane_standby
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
layered_runtime:
  layers:
    - name: controlplane
      static_layer:
        envoy.restart_features.xds_failover_support: true
admin:
  address:
    socket_address:
      address: 127.0.0.1
      port_value: 9901
