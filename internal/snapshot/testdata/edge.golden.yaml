cds of *:
  - name: ledger_blue
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    per_connection_buffer_limit_bytes: 32768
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
          http2_protocol_options:
            initial_stream_window_size: 65536
    outlier_detection:
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold:
        value: 1
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 22a9d67890bbd0ae
    ignore_health_on_host_removal: true
  - name: ledger_green
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
    per_connection_buffer_limit_bytes: 32768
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
          http2_protocol_options:
            initial_stream_window_size: 65536
    outlier_detection:
      base_ejection_time: 10s
      max_ejection_percent: 50
      enforcing_consecutive_5xx: 0
      enforcing_success_rate: 0
      consecutive_gateway_failure: 5
      enforcing_consecutive_gateway_failure: 100
      max_ejection_time: 60s
    common_lb_config:
      healthy_panic_threshold:
        value: 1
      update_merge_window: 0s
    metadata:
      filter_metadata:
        controlplane:
          digest: 2b42292c5a7f9a24
    ignore_health_on_host_removal: true
lds of *:
  - name: http
    address:
      socket_address:
        address: 0.0.0.0
        port_value: 80
    filter_chains:
      - filters:
          - name: controlplane.access
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.network.set_filter_state.v3.Config
              on_new_connection:
                - object_key: controlplane.access
                  factory_key: envoy.string
                  format_string:
                    text_format_source:
                      inline_string: on
          - name: envoy.filters.network.http_connection_manager
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
              stat_prefix: http
              rds:
                config_source:
                  ads: {}
                  initial_fetch_timeout: 0s
                  resource_api_version: V3
                route_config_name: http_routes
              http_filters:
                - name: controlplane.cors
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors
                  disabled: true
                - name: controlplane.allow
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
                  disabled: true
                - name: controlplane.rate_limit
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
                    stat_prefix: rate_limit
                  disabled: true
                - name: controlplane.basic_auth
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.basic_auth.v3.BasicAuth
                    users:
                      inline_string: |
                        #
                  disabled: true
                - name: controlplane.forward_auth
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                    clear_route_cache: false
                  disabled: true
                - name: controlplane.max_body
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                    extension_config:
                      name: composite
                      typed_config:
                        '@type': type.googleapis.com/envoy.extensions.filters.http.composite.v3.Composite
                  disabled: true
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
                  disabled: true
                - name: controlplane.probe
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                  disabled: true
                - name: envoy.filters.http.router
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              common_http_protocol_options:
                idle_timeout: 660s
                max_headers_count: 1000
                headers_with_underscores_action: DROP_HEADER
              http_protocol_options:
                accept_http_10: true
                default_host_for_http_10: localhost
                allow_custom_methods: true
                ignore_http_11_upgrade:
                  - prefix: TLS/
                    ignore_case: true
                  - prefix: HTTP/
                    ignore_case: true
                  - prefix: h2
                    ignore_case: true
              http2_protocol_options:
                max_concurrent_streams: 128
                initial_stream_window_size: 65536
                initial_connection_window_size: 1048576
                override_stream_error_on_invalid_http_message: true
              stream_idle_timeout: 0s
              stream_flush_timeout: 300s
              request_headers_timeout: 60s
              use_remote_address: true
              xff_num_trusted_hops: 1
              upgrade_configs:
                - upgrade_type: websocket
              normalize_path: true
              merge_slashes: true
              local_reply_config:
                mappers:
                  - filter:
                      extension_filter:
                        name: envoy.access_loggers.extension_filters.cel
                        typed_config:
                          '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                          expression: response.code >= 502 && response.code <= 504 && xds.route_metadata.filter_metadata['controlplane.error_page'].content_type == 'text/html; charset=utf-8' && !('content-type' in request.headers && request.headers['content-type'].startsWith('application/grpc'))
                    body_format_override:
                      text_format_source:
                        inline_string: '%CEL(xds.virtual_host_metadata.filter_metadata[''controlplane.error_page''][xds.route_metadata.filter_metadata[''controlplane.error_page''].page])%'
                      content_type: text/html; charset=utf-8
                  - filter:
                      extension_filter:
                        name: envoy.access_loggers.extension_filters.cel
                        typed_config:
                          '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                          expression: response.code >= 502 && response.code <= 504 && xds.route_metadata.filter_metadata['controlplane.error_page'].content_type == 'application/json' && !('content-type' in request.headers && request.headers['content-type'].startsWith('application/grpc'))
                    body_format_override:
                      text_format_source:
                        inline_string: '%CEL(xds.virtual_host_metadata.filter_metadata[''controlplane.error_page''][xds.route_metadata.filter_metadata[''controlplane.error_page''].page])%'
                      content_type: application/json
              strip_trailing_host_dot: true
        metadata:
          filter_metadata:
            controlplane:
              digest: 20d2513d1dfc2d11
    per_connection_buffer_limit_bytes: 32768
    metadata:
      filter_metadata:
        controlplane:
          digest: 7ef7cd5fbe2002fd
    tcp_keepalive:
      keepalive_probes: 6
      keepalive_time: 60
      keepalive_interval: 10
  - name: https
    address:
      socket_address:
        address: 0.0.0.0
        port_value: 8443
    filter_chains:
      - filter_chain_match: {}
        filters:
          - name: controlplane.access
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.network.set_filter_state.v3.Config
              on_new_connection:
                - object_key: controlplane.access
                  factory_key: envoy.string
                  format_string:
                    text_format_source:
                      inline_string: on
          - name: envoy.filters.network.http_connection_manager
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
              stat_prefix: https
              rds:
                config_source:
                  ads: {}
                  initial_fetch_timeout: 0s
                  resource_api_version: V3
                route_config_name: https_routes
              http_filters:
                - name: controlplane.cors
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors
                  disabled: true
                - name: controlplane.allow
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
                  disabled: true
                - name: controlplane.rate_limit
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
                    stat_prefix: rate_limit
                  disabled: true
                - name: controlplane.basic_auth
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.basic_auth.v3.BasicAuth
                    users:
                      inline_string: |
                        #
                  disabled: true
                - name: controlplane.forward_auth
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.Lua
                    clear_route_cache: false
                  disabled: true
                - name: controlplane.max_body
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.common.matching.v3.ExtensionWithMatcher
                    extension_config:
                      name: composite
                      typed_config:
                        '@type': type.googleapis.com/envoy.extensions.filters.http.composite.v3.Composite
                  disabled: true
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
                  disabled: true
                - name: controlplane.probe
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutation
                  disabled: true
                - name: envoy.filters.http.router
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
              common_http_protocol_options:
                idle_timeout: 660s
                max_headers_count: 1000
                headers_with_underscores_action: DROP_HEADER
              http_protocol_options:
                accept_http_10: true
                default_host_for_http_10: localhost
                allow_custom_methods: true
                ignore_http_11_upgrade:
                  - prefix: TLS/
                    ignore_case: true
                  - prefix: HTTP/
                    ignore_case: true
                  - prefix: h2
                    ignore_case: true
              http2_protocol_options:
                max_concurrent_streams: 128
                initial_stream_window_size: 65536
                initial_connection_window_size: 1048576
                override_stream_error_on_invalid_http_message: false
              stream_idle_timeout: 0s
              stream_flush_timeout: 300s
              request_headers_timeout: 60s
              use_remote_address: true
              upgrade_configs:
                - upgrade_type: websocket
              normalize_path: true
              merge_slashes: true
              local_reply_config:
                mappers:
                  - filter:
                      extension_filter:
                        name: envoy.access_loggers.extension_filters.cel
                        typed_config:
                          '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                          expression: response.code >= 502 && response.code <= 504 && xds.route_metadata.filter_metadata['controlplane.error_page'].content_type == 'text/html; charset=utf-8' && !('content-type' in request.headers && request.headers['content-type'].startsWith('application/grpc'))
                    body_format_override:
                      text_format_source:
                        inline_string: '%CEL(xds.virtual_host_metadata.filter_metadata[''controlplane.error_page''][xds.route_metadata.filter_metadata[''controlplane.error_page''].page])%'
                      content_type: text/html; charset=utf-8
                  - filter:
                      extension_filter:
                        name: envoy.access_loggers.extension_filters.cel
                        typed_config:
                          '@type': type.googleapis.com/envoy.extensions.access_loggers.filters.cel.v3.ExpressionFilter
                          expression: response.code >= 502 && response.code <= 504 && xds.route_metadata.filter_metadata['controlplane.error_page'].content_type == 'application/json' && !('content-type' in request.headers && request.headers['content-type'].startsWith('application/grpc'))
                    body_format_override:
                      text_format_source:
                        inline_string: '%CEL(xds.virtual_host_metadata.filter_metadata[''controlplane.error_page''][xds.route_metadata.filter_metadata[''controlplane.error_page''].page])%'
                      content_type: application/json
              strip_trailing_host_dot: true
        metadata:
          filter_metadata:
            controlplane:
              digest: 2ce866985f813009
        transport_socket:
          name: envoy.transport_sockets.tls
          typed_config:
            '@type': type.googleapis.com/envoy.extensions.transport_sockets.tls.v3.DownstreamTlsContext
            common_tls_context:
              tls_params:
                tls_minimum_protocol_version: TLSv1_3
              tls_certificate_sds_secret_configs:
                - name: listener:https
                  sds_config:
                    ads: {}
                    initial_fetch_timeout: 0s
                    resource_api_version: V3
              alpn_protocols:
                - h2
                - http/1.1
        transport_socket_connect_timeout: 60s
    per_connection_buffer_limit_bytes: 32768
    metadata:
      filter_metadata:
        controlplane:
          digest: 59fa10fc9e31109b
    listener_filters:
      - name: envoy.filters.listener.proxy_protocol
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol
      - name: envoy.filters.listener.tls_inspector
        typed_config:
          '@type': type.googleapis.com/envoy.extensions.filters.listener.tls_inspector.v3.TlsInspector
    tcp_keepalive:
      keepalive_probes: 6
      keepalive_time: 60
      keepalive_interval: 10
rds of *:
  - name: http_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - match:
              prefix: /
              headers:
                - name: x-forwarded-proto
                  string_match:
                    prefix: https
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: x-forwarded-proto
                  string_match:
                    prefix: wss
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :authority
                  string_match:
                    suffix: :80
                - name: :method
                  string_match:
                    exact: GET
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :method
                  string_match:
                    exact: HEAD
                  invert_match: true
                  treat_missing_header_as_empty: true
            redirect:
              https_redirect: true
              port_redirect: 8443
              response_code: PERMANENT_REDIRECT
          - match:
              prefix: /
              headers:
                - name: x-forwarded-proto
                  string_match:
                    prefix: https
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: x-forwarded-proto
                  string_match:
                    prefix: wss
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :authority
                  string_match:
                    suffix: :80
            redirect:
              https_redirect: true
              port_redirect: 8443
          - match:
              prefix: /
              headers:
                - name: x-forwarded-proto
                  string_match:
                    prefix: https
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: x-forwarded-proto
                  string_match:
                    prefix: wss
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :authority
                  string_match:
                    contains: ':'
                - name: :authority
                  string_match:
                    suffix: ']'
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :authority
                  string_match:
                    suffix: :80
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :method
                  string_match:
                    exact: GET
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :method
                  string_match:
                    exact: HEAD
                  invert_match: true
                  treat_missing_header_as_empty: true
            redirect:
              https_redirect: true
              port_redirect: 443
              response_code: PERMANENT_REDIRECT
          - match:
              prefix: /
              headers:
                - name: x-forwarded-proto
                  string_match:
                    prefix: https
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: x-forwarded-proto
                  string_match:
                    prefix: wss
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :authority
                  string_match:
                    contains: ':'
                - name: :authority
                  string_match:
                    suffix: ']'
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :authority
                  string_match:
                    suffix: :80
                  invert_match: true
                  treat_missing_header_as_empty: true
            redirect:
              https_redirect: true
              port_redirect: 443
          - match:
              prefix: /
              headers:
                - name: x-forwarded-proto
                  string_match:
                    prefix: https
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: x-forwarded-proto
                  string_match:
                    prefix: wss
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :method
                  string_match:
                    exact: GET
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: :method
                  string_match:
                    exact: HEAD
                  invert_match: true
                  treat_missing_header_as_empty: true
            redirect:
              https_redirect: true
              response_code: PERMANENT_REDIRECT
          - match:
              prefix: /
              headers:
                - name: x-forwarded-proto
                  string_match:
                    prefix: https
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
                - name: x-forwarded-proto
                  string_match:
                    prefix: wss
                    ignore_case: true
                  invert_match: true
                  treat_missing_header_as_empty: true
            redirect:
              https_redirect: true
          - name: ledger
            match:
              prefix: /
            route:
              cluster: ledger_blue
              timeout: 0s
              idle_timeout: 0s
              retry_policy:
                retry_on: connect-failure,refused-stream,reset-before-request
                num_retries: 2
                retry_host_predicate:
                  - name: envoy.retry_host_predicates.previous_hosts
                    typed_config:
                      '@type': type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                host_selection_retry_max_attempts: '5'
            typed_per_filter_config:
              envoy.filters.http.grpc_stats:
                '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig
                config: {}
            request_headers_to_add:
              - header:
                  key: x-envoy-retry-on
                  value: '%CEL(request.method in [''GET'', ''HEAD'', ''OPTIONS''] ? ''reset'' : '''')%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
            request_body_buffer_limit: '1048576'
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
                  value: d53350d8f767022e
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: d53350d8f767022e
  - name: https_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - name: ledger
            match:
              prefix: /
            route:
              cluster: ledger_blue
              timeout: 0s
              idle_timeout: 0s
              retry_policy:
                retry_on: connect-failure,refused-stream,reset-before-request
                num_retries: 2
                retry_host_predicate:
                  - name: envoy.retry_host_predicates.previous_hosts
                    typed_config:
                      '@type': type.googleapis.com/envoy.extensions.retry.host.previous_hosts.v3.PreviousHostsPredicate
                host_selection_retry_max_attempts: '5'
            typed_per_filter_config:
              envoy.filters.http.grpc_stats:
                '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig
                config: {}
            request_headers_to_add:
              - header:
                  key: x-envoy-retry-on
                  value: '%CEL(request.method in [''GET'', ''HEAD'', ''OPTIONS''] ? ''reset'' : '''')%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
            request_body_buffer_limit: '1048576'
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
                  value: e7896571f23d1f1f
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: e7896571f23d1f1f
