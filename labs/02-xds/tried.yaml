# The lab's config, with each backend tried before users reach it.
listeners:
  - name: listener_0
    address: 0.0.0.0:18080
    routes: book_routes
proxies:
  admin: http://{peer}:19901
  traffic: http://{peer}:18080
services:
  book:
    initial: blue
    backends:
      blue:  {cluster: blue_backend,  static: ["127.0.0.1:8081"]}
      green: {cluster: green_backend, static: ["127.0.0.1:8082"]}
    verify: {path: /, before: true}
