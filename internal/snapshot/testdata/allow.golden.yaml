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
              filter_state:
                - key: controlplane.access
                  string_match:
                    exact: on
            route:
              cluster: shop_main
              timeout: 0s
              idle_timeout: 0s
            typed_per_filter_config:
              controlplane.allow:
                '@type': type.googleapis.com/envoy.extensions.filters.http.rbac.v3.RBACPerRoute
                rbac:
                  rules:
                    policies:
                      clients:
                        permissions:
                          - any: true
                        principals:
                          - and_ids:
                              ids:
                                - or_ids:
                                    ids:
                                      - remote_ip:
                                          address_prefix: 10.0.0.0
                                          prefix_len: 8
                                      - remote_ip:
                                          address_prefix: ::ffff:10.0.0.0
                                          prefix_len: 104
                                      - remote_ip:
                                          address_prefix: '2001:db8::'
                                          prefix_len: 32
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
              - x-controlplane-instance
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
                  value: b9b636d1a9855e3e
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
      - x-controlplane-probe
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: b9b636d1a9855e3e
