# Raw fields: values that are replaced, merged, added to and removed, maps, and known and unknown extensions.
listeners:
  - name: main
    address: ":8080"
    access_log: stdout
    envoy:
      listener:
        per_connection_buffer_limit_bytes: 32768
        enableReusePort: false
        metadata: {filter_metadata: {team: {name: shop, tier: 1, ratio: 0.5}, another: {enabled: true}}}
      http:
        request_headers_timeout: 0.5s
        normalize_path: null
        use_remote_address: false
        common_http_protocol_options: {idle_timeout: 90s}
        upgrade_configs: [{upgrade_type: CONNECT}]
        http_filters:
          - name: envoy.filters.http.cors
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.http.cors.v3.Cors}
          - name: custom
            typed_config:
              "@type": type.googleapis.com/xds.type.v3.TypedStruct
              type_url: type.googleapis.com/custom.Filter
              value: {zebra: 1, apple: [a, b], mango: {nested: true}}
  - name: secure
    address: ":8443"
    tls: [{hosts: [www.test], cert: site.crt, key: site.key}, {cert: site.crt, key: site.key}]
    envoy:
      listener:
        listener_filters:
          - name: envoy.filters.listener.proxy_protocol
            typed_config: {"@type": type.googleapis.com/envoy.extensions.filters.listener.proxy_protocol.v3.ProxyProtocol}
      http: {server_name: shop, max_request_headers_kb: 96}
services:
  book:
    initial: blue
    backends: {blue: {static: ["127.0.0.1:9001"]}, green: {static: ["127.0.0.1:9002"]}}
