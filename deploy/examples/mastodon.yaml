# Mastodon, which serves its own static files (RAILS_SERVE_STATIC_FILES=true).
# Switch both parts with: controlplane switch web,streaming green
edition: 2
listeners:
  - {name: http, address: "0.0.0.0:80", redirect_to_https: true}
  - name: https
    address: "0.0.0.0:443"
    tls: [{cert: social.crt, key: social.key}]
    tls_min_version: "1.2"
proxies:
  traffic: https://{peer}:443

x-hsts: &hsts {strict-transport-security: max-age=63072000; includeSubDomains}

services:
  web:
    hosts: [social.example.com]
    initial: blue
    backends: {blue: {static: ["127.0.0.1:3000"]}, green: {static: ["127.0.0.1:3001"]}}
    verify: {path: /health}
    max_body: 1MiB
    compress: true
    error_page: 500.html
    request_headers: {remove: [proxy]}
    response_headers: {set: *hsts}
    routes:
      - match: [{prefix: /api/v2/media}, {prefix: /settings}]
        max_body: 80MiB
      - match: {path: /sw.js}
        response_headers: {set: {<<: *hsts, cache-control: "public, max-age=604800, must-revalidate"}}
      - match: {regex: "/(assets|avatars|emoji|headers|packs|shortcuts|sounds)/.*"}
        response_headers: {set: {<<: *hsts, cache-control: "public, max-age=2419200, must-revalidate"}}
      - match: {prefix: /system}
        response_headers: {set: {<<: *hsts, cache-control: "public, max-age=2419200, immutable"}}
      - match: [{prefix: /admin}, {prefix: /sidekiq}]
        allow: [10.0.0.0/8]

  streaming:
    hosts: [social.example.com]
    prefix: /api/v1/streaming
    initial: blue
    backends: {blue: {static: ["127.0.0.1:4000"]}, green: {static: ["127.0.0.1:4001"]}}
    verify: {path: /api/v1/streaming/health}
    request_headers: {remove: [proxy]}
    response_headers: {set: *hsts}

  www:
    hosts: [www.social.example.com]
    redirect: {host: social.example.com, status: 301}
