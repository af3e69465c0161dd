cds:
  - name: controlplane_auth_https_auth.test_443
    type: STRICT_DNS
    connect_timeout: 2s
    load_assignment:
      cluster_name: controlplane_auth_https_auth.test_443
      endpoints:
        - lb_endpoints:
            - endpoint:
                address:
                  socket_address:
                    address: auth.test
                    port_value: 443
    circuit_breakers:
      thresholds:
        - max_connections: 1000000000
          max_pending_requests: 1000000000
          max_requests: 1000000000
          max_retries: 1000000000
          track_remaining: true
    dns_lookup_family: V4_PREFERRED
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
                  exact: auth.test
          alpn_protocols:
            - http/1.1
        sni: auth.test
    metadata:
      filter_metadata:
        controlplane:
          digest: 0ac3e0943a2ed4b2
  - name: shop_main
    type: EDS
    eds_cluster_config:
      eds_config:
        ads: {}
        resource_api_version: V3
    connect_timeout: 3s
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
          digest: c7f90e57164dba89
    ignore_health_on_host_removal: true
    load_balancing_policy:
      policies:
        - typed_extension_config:
            name: OverrideHost
            typed_config:
              '@type': type.googleapis.com/envoy.extensions.load_balancing_policies.override_host.v3.OverrideHost
              override_host_sources:
                - header: x-controlplane-instance
              fallback_policy:
                policies:
                  - typed_extension_config:
                      name: RoundRobin
                      typed_config:
                        '@type': type.googleapis.com/envoy.extensions.load_balancing_policies.round_robin.v3.RoundRobin
lds:
  - name: main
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
              stat_prefix: main
              rds:
                config_source:
                  ads: {}
                  initial_fetch_timeout: 0s
                  resource_api_version: V3
                route_config_name: main_routes
              http_filters:
                - name: controlplane.allow
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBAC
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
              digest: 5f139daa71503587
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
              safe_regex:
                google_re2:
                  max_program_size: 1250
                regex: (?i).*(?:/|\\|%2F|%5C)(?:\.|%2E)(?:\.|%2E)?(?:(?:(?:/|\\|%2F|%5C)|;|%3B).*)?
            direct_response:
              status: 400
              body:
                inline_string: |
                  The path is ambiguous.
            request_headers_to_remove:
              - x-controlplane-instance
          - name: shop
            match:
              path_separated_prefix: /admin
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: TOKEN
                - name: :method
                  string_match:
                    exact: GET
                - name: :path
                  string_match:
                    exact: /admin/up
              filter_state:
                - key: controlplane.access
                  string_match:
                    exact: on
            route:
              cluster: shop_main
              timeout: 5s
              idle_timeout: 0s
              retry_policy: {}
            metadata:
              filter_metadata:
                controlplane.forward_auth:
                  authority: auth.test
                  cluster: controlplane_auth_https_auth.test_443
                  copy_headers:
                    - remote-user
                  for_probe: true
                  target: /check?a=1
            typed_per_filter_config:
              controlplane.forward_auth:
                '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig
                config: {}
              controlplane.probe:
                '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutationPerRoute
                mutations:
                  request_mutations:
                    - append:
                        header:
                          key: x-envoy-upstream-alt-stat-name
                          value: controlplane_probe
                        append_action: OVERWRITE_IF_EXISTS_OR_ADD
            request_headers_to_remove:
              - x-controlplane-trial
              - x-controlplane-cluster
            response_headers_to_add:
              - header:
                  key: x-controlplane-node
                  value: '%CEL(xds.node.id)%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - header:
                  key: x-controlplane-cluster
                  value: '%UPSTREAM_CLUSTER_RAW%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - header:
                  key: x-controlplane-instance
                  value: '%UPSTREAM_HOST%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - header:
                  key: x-controlplane-details
                  value: '%RESPONSE_CODE_DETAILS%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
          - name: shop
            match:
              path_separated_prefix: /admin
              filter_state:
                - key: controlplane.access
                  string_match:
                    exact: on
            route:
              cluster: shop_main
              timeout: 0s
              idle_timeout: 0s
            metadata:
              filter_metadata:
                controlplane.forward_auth:
                  authority: auth.test
                  cluster: controlplane_auth_https_auth.test_443
                  copy_headers:
                    - remote-user
                  target: /check?a=1
            typed_per_filter_config:
              controlplane.forward_auth:
                '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig
                config: {}
            request_headers_to_remove:
              - x-controlplane-instance
          - name: shop
            match:
              path_separated_prefix: /admin
            direct_response:
              status: 421
              body:
                inline_string: |
                  Try again on a new connection.
            request_headers_to_remove:
              - x-controlplane-instance
          - name: shop
            match:
              safe_regex:
                google_re2:
                  max_program_size: 1470
                regex: (?i)(?:(?:(?:;|%3B)[^/]*)?(?:/|\\|%2F|%5C))+admin(?:(?:(?:/|\\|%2F|%5C)|;|%3B).*)?
            direct_response:
              status: 400
              body:
                inline_string: |
                  The path is ambiguous.
            request_headers_to_remove:
              - x-controlplane-instance
          - name: shop
            match:
              prefix: /
            route:
              cluster: shop_main
              timeout: 0s
              idle_timeout: 0s
            request_headers_to_remove:
              - remote-user
              - remote_user
              - x-controlplane-instance
        typed_per_filter_config:
          controlplane.forward_auth:
            '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig
            disabled: true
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
                  value: e2e44fcc910024b2
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
        typed_per_filter_config:
          controlplane.forward_auth:
            '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig
            disabled: true
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
      - x-controlplane-probe
    ignore_port_in_host_matching: true
    typed_per_filter_config:
      controlplane.forward_auth:
        '@type': type.googleapis.com/envoy.extensions.filters.http.lua.v3.LuaPerRoute
        source_code:
          inline_string: -- policy_forward_auth.lua
    metadata:
      filter_metadata:
        controlplane:
          digest: e2e44fcc910024b2
