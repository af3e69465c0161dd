edition: 2
listeners:
  - {name: http, address: ":80", redirect_to_https: true, trusted_hops: 1}
  - {name: https, address: ":8443", proxy_protocol: true, tls_min_version: 1.3, tls: [{cert: site.crt, key: site.key}]}
services:
  ledger:
    listeners: [https]
    protocol: grpc
    retries: 2
    initial: blue
    backends: {blue: {static: ["10.0.0.1:80"]}, green: {static: ["10.0.0.2:80"]}}
