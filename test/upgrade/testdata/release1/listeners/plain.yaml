# Defaults, each form of address, route table names, access logs and trusted hops.
listeners:
  - {name: main, address: "127.0.0.1:8080"}
  - {name: any-address, address: ":8081", routes: own_name, access_log: stdout}
  - {name: ipv6, address: "[::]:8082", access_log: stderr, trusted_hops: 2}
  - {name: "odd%name@1", address: "[::1]:8083", access_log: /var/log/envoy/100%.log, trusted_hops: 0}
services:
  book:
    initial: blue
    backends: {blue: {static: ["127.0.0.1:9001"]}, green: {static: ["127.0.0.1:9002"]}}
