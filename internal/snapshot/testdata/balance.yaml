x-service: &service
  initial: blue
  backends: {blue: {static: "10.0.0.1:80"}, green: {static: "10.0.0.2:80"}}
listeners: {name: main, address: ":80"}
services:
  least: {<<: *service, prefix: /least, balance: least_request}
  ip: {<<: *service, prefix: /ip, balance: hash}
  header: {<<: *service, prefix: /header, hash_on: {header: x-user}}
  cookie: {<<: *service, prefix: /cookie, hash_on: {cookie: user}}
  query: {<<: *service, prefix: /query, hash_on: {query: user}}
