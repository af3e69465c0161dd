lds:
  - name: main
    address:
      socket_address:
        address: 0.0.0.0
        port_value: 80
    filter_chains:
      - filters:
          - name: envoy.filters.network.http_connection_manager
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
              stat_prefix: main
              rds:
                config_source:
                  ads: {}
                  initial_fetch_timeout: 0s
                  resource_api_version: V3
                route_config_name: main_routes
              http_filters:
                - name: envoy.filters.http.grpc_stats
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.grpc_stats.v3.FilterConfig
                - name: controlplane.probe
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                - name: envoy.filters.http.router
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              request_headers_timeout: 60s
              use_remote_address: true
              upgrade_configs:
                - upgrade_type: websocket
              normalize_path: true
        metadata:
          filter_metadata:
            controlplane:
              digest: 3cab192a03e96f73
    per_connection_buffer_limit_bytes: 65536
    metadata:
      filter_metadata:
        controlplane:
          digest: 6627b61aefc127b2
rds:
  - name: main_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - name: shop
            match:
              prefix: /
            direct_response:
              status: 200
              body:
                inline_bytes: PHA+QSBwYWdlPC9wPg==
            response_headers_to_add:
              - header:
                  key: content-type
                  value: text/html; charset=utf-8
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
      - name: controlplane-ping.invalid
        domains:
          - controlplane-ping.invalid
        routes:
          - match:
              prefix: /
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: 6a7507a61f7787e1b2cb101e8e671959bc9988da73dec54c90ea733ab99c97cb
            direct_response:
              status: 200
            response_headers_to_add:
              - header:
                  key: x-controlplane-node
                  value: '%CEL(xds.node.id)%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - header:
                  key: x-controlplane-table
                  value: 2f3e93e95b7de366
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: 2f3e93e95b7de366
