# Check this file with "controlplane validate", and start with "controlplane serve --config FILE".
# Later, "controlplane diff" shows what an edit would do, and "controlplane apply" does it.

edition: 2                              # The current defaults, such as a trial before each switch.

listeners:                              # The ports on the proxies.
  - name: http
    address: 0.0.0.0:8080
    # access_log: stdout
    # trusted_hops: 1                   # If one load balancer is in front.
    # redirect_to_https: true
  # - name: https
  #   address: 0.0.0.0:8443
  #   tls:                              # Files on the server; renewals are picked up.
  #     - {cert: certs/example.com.crt, key: certs/example.com.key}
  #     - {hosts: [www.example.com], acme: true}    # Or from Let's Encrypt, with the next key.

# acme: {email: ops@example.com, agree_tos: true}
# notify: [{url_file: slack.url, format: slack}]    # Tell the team of each outcome.

proxies:                                # {peer} is the IP that a proxy connects from.
  admin: http://{peer}:19901            # Enables the stage "active". As in "bootstrap --admin".
  traffic: http://{peer}:8080           # With a service's verify, enables the stage "verified".
  # min: 2                              # How many proxies must prove a release.

services:
  web:
    initial: blue                       # Counts only when the service is created.
    backends:
      blue:  {static: ["127.0.0.1:8081"]}
      green: {static: ["127.0.0.1:8082"]}   # Or registry, dns, srv, kubernetes or nacos.
    # health: {path: /ready}            # Only ready instances get traffic.
    verify: {path: /}                   # The request that tries and proves a switch. Any 2xx passes.
    # hosts: [www.example.com]          # Default: any.
    # prefix: /shop                     # Default: /.
    # protocol: grpc                    # http, http2 or grpc.
    # preview: {header: x-preview}      # Requests with this header reach the idle backend.
    # timeout: 30s                      # Default: none.
    # retries: 2
    # compress: true
    # routes:                           # "controlplane route URL" says which one a request gets.
    #   - {match: {prefix: /admin}, allow: [10.0.0.0/8]}
