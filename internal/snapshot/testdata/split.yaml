x-service: &service
  initial: blue
  backends: {blue: {static: "10.0.0.1:80"}, green: {static: "10.0.0.2:80"}}
listeners: {name: main, address: ":80"}
services:
  site: {<<: *service, preview: {header: x-preview, value: "yes"}}
