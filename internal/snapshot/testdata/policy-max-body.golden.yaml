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
                - name: controlplane.max_body
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                    extension_config:
                      name: composite
                      typed_config:
                        '@type': type.googleapis.com/envoy.extensions.filters.http.composite.v3.Composite
                  disabled: true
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
              digest: 182793828cb4a182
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
            route:
              cluster: shop_main
              timeout: 0s
              idle_timeout: 0s
            typed_per_filter_config:
              controlplane.max_body:
                '@type': type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcherPerRoute
                xds_matcher:
                  matcher_list:
                    matchers:
                      - predicate:
                          not_matcher:
                            or_matcher:
                              predicate:
                                - and_matcher:
                                    predicate:
                                      - single_predicate:
                                          input:
                                            name: upgrade
                                            typed_config:
                                              '@type': type.googleapis.com/envoy.type.matcher.v3.HttpRequestHeaderMatchInput
                                              header_name: upgrade
                                          value_match:
                                            prefix: websocket
                                            ignore_case: true
                                      - single_predicate:
                                          input:
                                            name: :method
                                            typed_config:
                                              '@type': type.googleapis.com/envoy.type.matcher.v3.HttpRequestHeaderMatchInput
                                              header_name: :method
                                          value_match:
                                            prefix: GET
                                            ignore_case: true
                                - single_predicate:
                                    input:
                                      name: content-type
                                      typed_config:
                                        '@type': type.googleapis.com/envoy.type.matcher.v3.HttpRequestHeaderMatchInput
                                        header_name: content-type
                                    value_match:
                                      prefix: application/grpc
                                      ignore_case: true
                        on_match:
                          action:
                            name: limit
                            typed_config:
                              '@type': type.googleapis.com/envoy.extensions.filters.http.composite.v3.ExecuteFilterAction
                              typed_config:
                                name: limit
                                typed_config:
                                  '@type': type.googleapis.com/envoy.extensions.filters.http.body_size_limit.v3.BodySizeLimit
                                  max_request_bytes: '1048576'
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
                  value: 636b8f9185f82db6
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: 636b8f9185f82db6
