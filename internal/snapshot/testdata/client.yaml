x-service: &service
  initial: blue
  backends: {blue: {static: "10.0.0.1:80"}, green: {static: "10.0.0.2:80"}}
listeners: {name: main, address: ":80"}
services:
  api: {<<: *service, prefix: /pkg.API, protocol: grpc, timeout: 10s, retries: 2, retry_on: unavailable, preview: {header: x-preview}}
  cache: {<<: *service, prefix: /pkg.Cache, protocol: grpc, balance: hash}
  site: *service # Not gRPC, so clients do not get it.
