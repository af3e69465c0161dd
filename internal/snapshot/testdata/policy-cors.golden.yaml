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
                - name: controlplane.cors
                  typed_config:
                    '@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors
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
              digest: dbacf599e489f275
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
              path: /a
              headers:
                - name: :method
                  string_match:
                    exact: OPTIONS
                - name: origin
                  present_match: true
                - name: access-control-request-method
                  present_match: true
            direct_response:
              status: 200
            response_headers_to_add:
              - header:
                  key: vary
                  value: Origin
              - header:
                  key: access-control-allow-origin
                  value: '%CEL(''origin'' in request.headers && request.headers[''origin''].startsWith(''https://'') && request.headers[''origin''].endsWith(''.shop.test'') ? request.headers[''origin''] : '''')%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - header:
                  key: access-control-allow-methods
                  value: PUT
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
          - name: shop
            match:
              path: /a
            direct_response:
              status: 200
              body:
                inline_bytes: YQ==
            response_headers_to_add:
              - header:
                  key: vary
                  value: Origin
              - header:
                  key: access-control-allow-origin
                  value: '%CEL(''origin'' in request.headers && request.headers[''origin''].startsWith(''https://'') && request.headers[''origin''].endsWith(''.shop.test'') ? request.headers[''origin''] : '''')%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
              - header:
                  key: content-type
                  value: text/plain; charset=utf-8
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
          - name: shop
            match:
              prefix: /
            route:
              cluster: shop_main
              timeout: 0s
              idle_timeout: 0s
            typed_per_filter_config:
              controlplane.cors:
                '@type': type.googleapis.com/envoy.extensions.filters.http.cors.v3.CorsPolicy
                allow_origin_string_match:
                  - safe_regex:
                      regex: https://[a-z0-9_.-]+\.shop\.test
                allow_methods: PUT
                allow_credentials: false
                forward_not_matching_preflights: false
            response_headers_to_add:
              - header:
                  key: vary
                  value: Origin
            response_headers_to_remove:
              - access-control-allow-origin
              - access-control-allow-credentials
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
                  value: 90c1996ea9ee119d
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: 90c1996ea9ee119d
