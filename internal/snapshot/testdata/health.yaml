x-service: &service
  initial: blue
  backends: {blue: {static: "10.0.0.1:80"}, green: {static: "10.0.0.2:80"}}
listeners: {name: main, address: ":80"}
proxies: {admin: "http://{peer}:9901"}
services:
  http: {<<: *service, hosts: "*.http.test", health: {by: proxy, path: /ready, interval: 1s, timeout: 3s, failures: 4, successes: 5}}
  http2: {<<: *service, hosts: http2.test, protocol: http2, health: {by: proxy, path: /ready}}
  tcp: {<<: *service, hosts: tcp.test, health: {by: proxy}}
  grpc: {<<: *service, protocol: grpc, health: {by: proxy}}
