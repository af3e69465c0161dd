rds:
  - name: main_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - name: shop
            match:
              path_separated_prefix: /admin
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: TOKEN
            route:
              cluster: shop_main
              timeout: 5s
              idle_timeout: 0s
              retry_policy: {}
            typed_per_filter_config:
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
            route:
              cluster: shop_main
              timeout: 0s
              idle_timeout: 0s
            metadata:
              filter_metadata:
                controlplane.rate_limit:
                  limit: services.shop.routes[0]
            typed_per_filter_config:
              controlplane.rate_limit:
                '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig
                config: {}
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
              - x-controlplane-instance
        typed_per_filter_config:
          controlplane.rate_limit:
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
                  value: 051304166cdf4d72
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
        typed_per_filter_config:
          controlplane.rate_limit:
            '@type': type.googleapis.com/envoy.config.route.v3.FilterConfig
            disabled: true
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
      - x-controlplane-probe
    ignore_port_in_host_matching: true
    typed_per_filter_config:
      controlplane.rate_limit:
        '@type': type.googleapis.com/envoy.extensions.filters.http.local_ratelimit.v3.LocalRateLimit
        stat_prefix: http.main
        token_bucket:
          max_tokens: 2147483647
          tokens_per_fill: 2147483647
          fill_interval: 1s
        filter_enabled:
          default_value:
            numerator: 100
        filter_enforced:
          default_value:
            numerator: 100
        descriptors:
          - entries:
              - key: limit
                value: services.shop.routes[0]
              - key: header:x-key
            token_bucket:
              max_tokens: 20
              tokens_per_fill: 10
              fill_interval: 60s
          - entries:
              - key: limit
                value: services.shop.routes[0]
              - key: header_match
                value: header:x-key
              - key: remote_address
            token_bucket:
              max_tokens: 20
              tokens_per_fill: 10
              fill_interval: 60s
        always_consume_default_token_bucket: false
        rate_limited_as_resource_exhausted: true
        rate_limits:
          - actions:
              - metadata:
                  descriptor_key: limit
                  metadata_key:
                    key: controlplane.rate_limit
                    path:
                      - key: limit
                  source: ROUTE_ENTRY
              - request_headers:
                  header_name: x-key
                  descriptor_key: header:x-key
          - actions:
              - metadata:
                  descriptor_key: limit
                  metadata_key:
                    key: controlplane.rate_limit
                    path:
                      - key: limit
                  source: ROUTE_ENTRY
              - header_value_match:
                  descriptor_value: header:x-key
                  expect_match: false
                  headers:
                    - name: x-key
                      present_match: true
              - remote_address: {}
        max_dynamic_descriptors: 10000
        enable_retry_after_header: true
    metadata:
      filter_metadata:
        controlplane:
          digest: 051304166cdf4d72
