# Self-hosted Sentry, behind one balancer that ends TLS.
# Switch both parts with: controlplane switch sentry,relay green
edition: 2
listeners:
  - {name: http, address: "0.0.0.0:80", trusted_hops: 1, access_log: stdout}
proxies:
  traffic: http://{peer}:80

services:
  sentry:
    initial: blue
    backends: {blue: {dns: "web-blue:9000"}, green: {dns: "web-green:9000"}}
    verify: {path: /_health/}
    max_body: 100MiB
    timeout: 90s
    routes:
      - match: {prefix: /_assets}
        rewrite: {prefix: /_static/dist/sentry}
        response_headers: {remove: [content-disposition]}
      - match: {prefix: /_static}
        response_headers: {remove: [content-disposition]}
      - match: {prefix: /manage}
        basic_auth: {file: admins.htpasswd}
      - match: {path: /login}
        redirect: {path: /auth/login/}

  relay:
    match:
      - {prefix: /api/store}
      - {prefix: /api/0/relays}
      - {prefix: /api/relay}
      - {regex: '/api/[1-9]\d*/.*'}
    initial: blue
    backends: {blue: {dns: "relay-blue:3000"}, green: {dns: "relay-green:3000"}}
    verify: {path: /api/relay/healthcheck/ready/}
    max_body: 100MiB

  js-sdk: # nginx reads these from disk. Here a file server does.
    prefix: /js-sdk
    backends: {files: {dns: "static:8080"}}
    cors: {origins: ["*"]}
