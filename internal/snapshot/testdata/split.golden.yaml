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
              weighted_clusters:
                clusters:
                  - name: site_green
                    weight: 10
                  - name: site_blue
                    weight: 90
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
                  value: c87a53e5cdb71025
                append_action: OVERWRITE_IF_EXISTS_OR_ADD
    request_headers_to_remove:
      - x-controlplane-shadow
      - x-controlplane-forwarded-for
    ignore_port_in_host_matching: true
    metadata:
      filter_metadata:
        controlplane:
          digest: c87a53e5cdb71025
