rds of *:
  - name: main_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - name: cookie
            match:
              path_separated_prefix: /cookie
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: TOKEN
                - name: x-controlplane-cluster
                  string_match:
                    exact: cookie_blue
            route:
              cluster: cookie_blue
              timeout: 0s
              idle_timeout: 0s
          - name: cookie
            match:
              path_separated_prefix: /cookie
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: TOKEN
                - name: x-controlplane-cluster
                  string_match:
                    exact: cookie_green
            route:
              cluster: cookie_green
              timeout: 0s
              idle_timeout: 0s
          - name: cookie
            match:
              path_separated_prefix: /cookie
              headers:
                - name: cookie
                  string_match:
                    prefix: user%id=
            route:
              weighted_clusters:
                clusters:
                  - name: cookie_green
                    weight: 10
                  - name: cookie_blue
                    weight: 90
                use_hash_policy: true
              timeout: 0s
              idle_timeout: 0s
              hash_policy:
                - cookie:
                    name: user%id
          - name: cookie
            match:
              path_separated_prefix: /cookie
              headers:
                - name: cookie
                  string_match:
                    contains: ; user%id=
            route:
              weighted_clusters:
                clusters:
                  - name: cookie_green
                    weight: 10
                  - name: cookie_blue
                    weight: 90
                use_hash_policy: true
              timeout: 0s
              idle_timeout: 0s
              hash_policy:
                - cookie:
                    name: user%id
          - name: cookie
            match:
              path_separated_prefix: /cookie
            route:
              weighted_clusters:
                clusters:
                  - name: cookie_green
                    weight: 10
                  - name: cookie_blue
                    weight: 90
                use_hash_policy: true
              timeout: 0s
              idle_timeout: 0s
              hash_policy:
                - header:
                    header_name: x-request-id
            response_headers_to_add:
              - header:
                  key: set-cookie
                  value: user%%id=%REQ(x-request-id)%; Path=/; Max-Age=3600; HttpOnly; SameSite=Lax
          - name: header
            match:
              path_separated_prefix: /header
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: TOKEN
                - name: x-controlplane-cluster
                  string_match:
                    exact: header_blue
            route:
              cluster: header_blue
              timeout: 0s
              idle_timeout: 0s
          - name: header
            match:
              path_separated_prefix: /header
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: TOKEN
                - name: x-controlplane-cluster
                  string_match:
                    exact: header_green
            route:
              cluster: header_green
              timeout: 0s
              idle_timeout: 0s
          - name: header
            match:
              path_separated_prefix: /header
            route:
              weighted_clusters:
                clusters:
                  - name: header_green
                    weight: 10
                  - name: header_blue
                    weight: 90
                use_hash_policy: true
              timeout: 0s
              idle_timeout: 0s
              hash_policy:
                - header:
                    header_name: x-user
    response_headers_to_add:
      - header:
          key: x-controlplane-node
          value: '%CEL(''x-controlplane-probe'' in request.headers && request.headers[''x-controlplane-probe''] == ''TOKEN'' ? xds.node.id : '''')%'
        append_action: OVERWRITE_IF_EXISTS_OR_ADD
      - header:
          key: x-controlplane-cluster
          value: '%CEL(''x-controlplane-probe'' in request.headers && request.headers[''x-controlplane-probe''] == ''TOKEN'' ? xds.cluster_name : '''')%'
        append_action: OVERWRITE_IF_EXISTS_OR_ADD
      - header:
          key: x-controlplane-details
          value: '%CEL(''x-controlplane-probe'' in request.headers && request.headers[''x-controlplane-probe''] == ''TOKEN'' ? response.code_details : '''')%'
        append_action: OVERWRITE_IF_EXISTS_OR_ADD
    ignore_port_in_host_matching: true
    typed_per_filter_config:
      controlplane.probe:
        '@type': type.googleapis.com/envoy.extensions.filters.http.header_mutation.v3.HeaderMutationPerRoute
        mutations:
          request_mutations:
            - append:
                header:
                  key: x-envoy-upstream-rq-timeout-ms
                  value: '%CEL(''x-controlplane-probe'' in request.headers && request.headers[''x-controlplane-probe''] == ''TOKEN'' ? ''5000'' : '''')%'
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    metadata:
      filter_metadata:
        controlplane:
          digest: 923fcb4c0b6a6a06
