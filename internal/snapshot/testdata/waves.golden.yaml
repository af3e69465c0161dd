rds of *:
  - name: main_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - name: site
            match:
              prefix: /
              headers:
                - name: x-preview
                  string_match:
                    exact: yes
            route:
              cluster: site_green
              timeout: 0s
              idle_timeout: 0s
          - name: site
            match:
              prefix: /
            route:
              cluster: site_blue
              timeout: 0s
              idle_timeout: 0s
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
                  value: de73052032ba59fe
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: de73052032ba59fe
rds of first:
  - name: main_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - name: site
            match:
              prefix: /
              headers:
                - name: x-preview
                  string_match:
                    exact: yes
            route:
              cluster: site_green
              timeout: 0s
              idle_timeout: 0s
          - name: site
            match:
              prefix: /
            route:
              cluster: site_green
              timeout: 0s
              idle_timeout: 0s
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
                  value: a504efe365c0bcf4
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: a504efe365c0bcf4
rds of second:
  - name: main_routes
    virtual_hosts:
      - name: '*'
        domains:
          - '*'
        routes:
          - name: site
            match:
              prefix: /
              headers:
                - name: x-preview
                  string_match:
                    exact: yes
            route:
              cluster: site_green
              timeout: 0s
              idle_timeout: 0s
          - name: site
            match:
              prefix: /
            route:
              weighted_clusters:
                clusters:
                  - name: site_green
                    weight: 25
                  - name: site_blue
                    weight: 75
              timeout: 0s
              idle_timeout: 0s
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
                  value: dc8fc6b76ac63114
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: dc8fc6b76ac63114
