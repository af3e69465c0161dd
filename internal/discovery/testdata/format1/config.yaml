listeners: [{name: main, address: ":8080"}]
services:
  book:
    initial: blue
    health: {path: /ready}
    backends:
      blue: {dns: "book.test:80"}
      green: {registry: book}
  shop:
    hosts: [shop.test]
    initial: blue
    backends:
      blue: {kubernetes: {namespace: shop, service: blue, port: http}}
      green: {srv: _http._tcp.shop.test}
