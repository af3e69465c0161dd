# One certificate and several, wildcards, hosts out of order, and a redirect.
listeners:
  - {name: http, address: ":80", redirect_to_https: true}
  - name: https
    address: ":443"
    access_log: stdout
    trusted_hops: 1
    tls:
      - {hosts: [www.test, API.test], cert: site.crt, key: site.key}
      - {cert: site.crt, key: site.key}
      - {hosts: ["*.shop.test"], cert: site.crt, key: site.key}
  - {name: single, address: ":8443", tls: [{cert: site.crt, key: site.key}]}
  - {name: named-only, address: ":9443", tls: [{hosts: [www.test], cert: site.crt, key: site.key}]}
services:
  book:
    initial: blue
    backends: {blue: {static: ["127.0.0.1:9001"]}, green: {static: ["127.0.0.1:9002"]}}
