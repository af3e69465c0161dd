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
          digest: f71ed4d3057551eb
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
          digest: df1b6d633448b296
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
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: TOKEN
                - name: x-controlplane-cluster
                  string_match:
                    exact: site_blue
            route:
              cluster: site_blue
              timeout: 0s
              idle_timeout: 0s
          - name: site
            match:
              prefix: /
              headers:
                - name: x-controlplane-probe
                  string_match:
                    exact: TOKEN
                - name: x-controlplane-cluster
                  string_match:
                    exact: site_green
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
          digest: 08fd8bd773c61bcd
