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
                  contains: ':'
              - name: :authority
                string_match:
                  suffix: ']'
                invert_match: true
                treat_missing_header_as_empty: true
              - name: :authority
                string_match:
                  suffix: :80
                invert_match: true
                treat_missing_header_as_empty: true
              - name: :method
                string_match:
                  exact: GET
                invert_match: true
                treat_missing_header_as_empty: true
              - name: :method
                string_match:
                  exact: HEAD
                invert_match: true
                treat_missing_header_as_empty: true
          redirect:
            https_redirect: true
            port_redirect: 443
            response_code: PERMANENT_REDIRECT
        - match:
            prefix: /
            headers:
              - name: :authority
                string_match:
                  contains: ':'
              - name: :authority
                string_match:
                  suffix: ']'
                invert_match: true
                treat_missing_header_as_empty: true
              - name: :authority
                string_match:
                  suffix: :80
                invert_match: true
                treat_missing_header_as_empty: true
          redirect:
            https_redirect: true
            port_redirect: 443
        - match:
            prefix: /
            headers:
              - name: :method
                string_match:
                  exact: GET
                invert_match: true
                treat_missing_header_as_empty: true
              - name: :method
                string_match:
                  exact: HEAD
                invert_match: true
                treat_missing_header_as_empty: true
          redirect:
            https_redirect: true
            response_code: PERMANENT_REDIRECT
        - match:
            prefix: /
          redirect:
            https_redirect: true
  ignore_port_in_host_matching: true
  metadata:
    filter_metadata:
      controlplane:
        digest: e882310375eae959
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
          request_body_buffer_limit: '1048576'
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
          request_body_buffer_limit: '1048576'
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
          request_body_buffer_limit: '1048576'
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
                value: 23222921ee04c8ea
              append_action: OVERWRITE_IF_EXISTS_OR_ADD
  request_headers_to_remove:
    - x-controlplane-shadow
    - x-controlplane-forwarded-for
  ignore_port_in_host_matching: true
  metadata:
    filter_metadata:
      controlplane:
        digest: 23222921ee04c8ea
