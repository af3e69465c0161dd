x-service: &service
  initial: blue
  backends: {blue: {static: "10.0.0.1:80"}, green: {static: "10.0.0.2:80"}}
listeners: {name: main, address: ":80"}
services:
  cookie: {<<: *service, prefix: /cookie, sticky: {cookie: "user%id", ttl: 1h}}
  header: {<<: *service, prefix: /header, sticky: {header: x-user}}
