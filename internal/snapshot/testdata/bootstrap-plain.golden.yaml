node:
  id: edge-1
  cluster: edge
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
admin:
  address:
    socket_address:
      address: 127.0.0.1
      port_value: 9901
