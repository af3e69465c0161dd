- name: http_routes
  virtual_hosts:
    - name: redirect
      domains:
        - '*'
      routes:
        - match:
            prefix: /
            headers:
              - name: :authority
                string_match:
                  suffix: :80
          redirect:
            https_redirect: true
            port_redirect: 443
        - match:
            prefix: /
          redirect:
            https_redirect: true
  ignore_port_in_host_matching: true
  metadata:
    filter_metadata:
      controlplane:
        digest: 6f28dab0ecdc35eb
- name: https_routes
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
                present_match: true
          route:
            cluster: site_green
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
        - name: site
          match:
            prefix: /
          route:
            cluster: site_blue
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
    - name: api.test
      domains:
        - api.test
      routes:
        - name: api
          match:
            path_separated_prefix: /pkg.Service
          route:
            cluster: api_green
            timeout: 10s
            idle_timeout: 0s
    - name: next.test
      domains:
        - next.test
      routes:
        - name: site
          match:
            prefix: /
          route:
            cluster: site_green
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
                value: ab046de303f64e0b
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
  ignore_port_in_host_matching: true
  metadata:
    filter_metadata:
      controlplane:
        digest: ab046de303f64e0b
