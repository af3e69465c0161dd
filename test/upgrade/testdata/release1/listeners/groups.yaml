# Groups with different listeners, the listeners of gRPC clients, and service keys that must not reach a listener.
listeners:
  - {name: everywhere, address: ":8080"}
  - {name: public, address: ":8081", groups: [edge]}
  - {name: private, address: ":8081", groups: [inner]}
  - {name: shared, address: ":8082", groups: [inner, edge]}
services:
  book:
    initial: blue
    backends: {blue: {static: ["127.0.0.1:9001"]}, green: {static: ["127.0.0.1:9002"]}}
    websocket: false
    sticky: {cookie: user}
    preview: {header: x-preview}
    verify: {path: /}
  orders:
    hosts: [orders.test]
    protocol: grpc
    timeout: 10s
    retries: 2
    initial: green
    backends: {blue: {static: ["127.0.0.1:9003"]}, green: {static: ["127.0.0.1:9004"]}}
  ledger:
    hosts: [ledger.test]
    listeners: [private]
    protocol: grpc
    balance: hash
    initial: blue
    backends: {blue: {static: ["127.0.0.1:9005"]}, green: {static: ["127.0.0.1:9006"]}}
