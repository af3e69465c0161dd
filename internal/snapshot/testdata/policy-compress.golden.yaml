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
                - name: controlplane.brotli
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.compressor.v3.Compressor
                    compressor_library:
                      name: controlplane.brotli
                      typed_config:
                        '@type': type.googleapis.com/envoy.extensions.compression.brotli.compressor.v3.Brotli
                    response_direction_config:
                      common_config:
                        min_content_length: 256
                        content_type_matcher:
                          - exact: application/javascript
                          - exact: application/json
                          - exact: application/wasm
                          - exact: application/x-javascript
                          - exact: application/xml
                          - exact: application/yaml
                          - exact: font/otf
                          - exact: font/ttf
                          - exact: image/vnd.microsoft.icon
                          - exact: image/x-icon
                          - exact: text/calendar
                          - exact: text/css
                          - exact: text/csv
                          - exact: text/html
                          - exact: text/javascript
                          - exact: text/markdown
                          - exact: text/plain
                          - exact: text/xml
                          - exact: application/activity+json
                          - exact: application/geo+json
                          - exact: application/graphql-response+json
                          - exact: application/hal+json
                          - exact: application/jrd+json
                          - exact: application/ld+json
                          - exact: application/manifest+json
                          - exact: application/problem+json
                          - exact: application/vnd.api+json
                          - suffix: +xml
                      weaken_etag_on_compress: true
                      uncompressible_response_codes:
                        - 206
                    choose_first: true
                  disabled: true
                - name: controlplane.zstd
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.compressor.v3.Compressor
                    compressor_library:
                      name: controlplane.zstd
                      typed_config:
                        '@type': type.googleapis.com/envoy.extensions.compression.zstd.compressor.v3.Zstd
                    response_direction_config:
                      common_config:
                        min_content_length: 256
                        content_type_matcher:
                          - exact: application/javascript
                          - exact: application/json
                          - exact: application/wasm
                          - exact: application/x-javascript
                          - exact: application/xml
                          - exact: application/yaml
                          - exact: font/otf
                          - exact: font/ttf
                          - exact: image/vnd.microsoft.icon
                          - exact: image/x-icon
                          - exact: text/calendar
                          - exact: text/css
                          - exact: text/csv
                          - exact: text/html
                          - exact: text/javascript
                          - exact: text/markdown
                          - exact: text/plain
                          - exact: text/xml
                          - exact: application/activity+json
                          - exact: application/geo+json
                          - exact: application/graphql-response+json
                          - exact: application/hal+json
                          - exact: application/jrd+json
                          - exact: application/ld+json
                          - exact: application/manifest+json
                          - exact: application/problem+json
                          - exact: application/vnd.api+json
                          - suffix: +xml
                      weaken_etag_on_compress: true
                      uncompressible_response_codes:
                        - 206
                  disabled: true
                - name: controlplane.gzip
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.compressor.v3.Compressor
                    compressor_library:
                      name: controlplane.gzip
                      typed_config:
                        '@type': type.googleapis.com/envoy.extensions.compression.gzip.compressor.v3.Gzip
                        window_bits: 15
                    response_direction_config:
                      common_config:
                        min_content_length: 256
                        content_type_matcher:
                          - exact: application/javascript
                          - exact: application/json
                          - exact: application/wasm
                          - exact: application/x-javascript
                          - exact: application/xml
                          - exact: application/yaml
                          - exact: font/otf
                          - exact: font/ttf
                          - exact: image/vnd.microsoft.icon
                          - exact: image/x-icon
                          - exact: text/calendar
                          - exact: text/css
                          - exact: text/csv
                          - exact: text/html
                          - exact: text/javascript
                          - exact: text/markdown
                          - exact: text/plain
                          - exact: text/xml
                          - exact: application/activity+json
                          - exact: application/geo+json
                          - exact: application/graphql-response+json
                          - exact: application/hal+json
                          - exact: application/jrd+json
                          - exact: application/ld+json
                          - exact: application/manifest+json
                          - exact: application/problem+json
                          - exact: application/vnd.api+json
                          - suffix: +xml
                      weaken_etag_on_compress: true
                      uncompressible_response_codes:
                        - 206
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
              digest: 89dfb3c29ecd68d9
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
              controlplane.brotli:
                '@type': type.googleapis.com/envoy.extensions.filters.http.compressor.v3.CompressorPerRoute
                overrides:
                  response_direction_config: {}
              controlplane.gzip:
                '@type': type.googleapis.com/envoy.extensions.filters.http.compressor.v3.CompressorPerRoute
                overrides:
                  response_direction_config: {}
              controlplane.zstd:
                '@type': type.googleapis.com/envoy.extensions.filters.http.compressor.v3.CompressorPerRoute
                overrides:
                  response_direction_config: {}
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
                  value: f34e464108923874
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: f34e464108923874
