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
                  value: f33dde40fbdba5e8
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: f33dde40fbdba5e8
