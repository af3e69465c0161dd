rds of grpc:*:
  - name: api
    virtual_hosts:
      - name: api
        domains:
          - '*'
        routes:
          - match:
              prefix: /
              headers:
                - name: x-preview
                  present_match: true
            route:
              cluster: api_green
              retry_policy:
                retry_on: unavailable
                num_retries: 2
              max_stream_duration:
                max_stream_duration: 10s
          - match:
              prefix: /
            route:
              weighted_clusters:
                clusters:
                  - name: api_green
                    weight: 10
                  - name: api_blue
                    weight: 90
              retry_policy:
                retry_on: unavailable
                num_retries: 2
              max_stream_duration:
                max_stream_duration: 10s
          - match:
              prefix: /
            route:
              cluster: api_blue
              retry_policy:
                retry_on: unavailable
                num_retries: 2
              max_stream_duration:
                max_stream_duration: 10s
          - match:
              prefix: /
            route:
              cluster: api_green
              retry_policy:
                retry_on: unavailable
                num_retries: 2
              max_stream_duration:
                max_stream_duration: 10s
  - name: cache
    virtual_hosts:
      - name: cache
        domains:
          - '*'
        routes:
          - match:
              prefix: /
            route:
              weighted_clusters:
                clusters:
                  - name: cache_green
                    weight: 10
                  - name: cache_blue
                    weight: 90
              hash_policy:
                - filter_state:
                    key: io.grpc.channel_id
          - match:
              prefix: /
            route:
              cluster: cache_blue
              hash_policy:
                - filter_state:
                    key: io.grpc.channel_id
          - match:
              prefix: /
            route:
              cluster: cache_green
              hash_policy:
                - filter_state:
                    key: io.grpc.channel_id
