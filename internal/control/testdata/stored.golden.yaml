config:
  listeners:
    - name: main
      address: 0.0.0.0:8080
      routes: main_routes
  proxies:
    admin: http://{peer}:9901
    traffic: http://{peer}:8080
    min: 1
    lost_after: 5m0s
  services:
    book:
      initial: blue
      backends:
        blue:
          cluster: book_blue
          static:
            - 10.0.1.1:80
        green:
          cluster: book_green
          registry: web
      hosts:
        - '*'
      prefix: /
      protocol: http
      verify:
        path: /
drain/00000000000000000002:
  at: 'X'
head:
  generation: 5
  traffic:
    book:
      weights:
        green: 100
      split:
        backend: blue
        weight: 10
      previous:
        green: 100
      moved_in: 5
  ledger:
    '*':
      types:
        cds:
          version:
            generation: 1
            digest: X
        eds:
          version:
            generation: 1
            digest: X
        lds:
          version:
            generation: 1
            digest: X
        rds:
          version:
            generation: 5
            digest: X
        sds:
          version:
            generation: 1
            digest: X
    grpc:*:
      types:
        cds:
          version:
            generation: 1
            digest: X
        eds:
          version:
            generation: 1
            digest: X
        lds:
          version:
            generation: 1
            digest: X
        rds:
          version:
            generation: 1
            digest: X
        sds:
          version:
            generation: 1
            digest: X
  probe_secret: X
  config_in: 4
  via_api: true
  freeze:
    actor: anonymous
    reason: the sale
    since: 'X'
id/X: 1
id/X: 2
id/X: 3
id/X: 4
id/X: 5
local/endpoints/000:
  - cold_start_at: 'X'
local/endpoints/003:
  - address: 10.0.2.1:80
    cluster: book_green
    served:
      address: 10.0.2.1:80
      weight: 1
  - address: 10.0.2.1:80
    registry: web
    registration:
      id: 10.0.2.1:80
      address: 10.0.2.1:80
      weight: 1
      ttl: 1h0m0s
local/endpoints/049:
  - registry: web
    filling: true
local/endpoints/104:
  - cluster: book_green
    pool:
      key: 381fb027ca45b4aab548552c31c8017f
      in_force: true
      provisional: true
open/book: X
origin/00000000000000000001:
  delta:
    listeners:
      main:
        after:
          name: main
          address: 0.0.0.0:8080
          routes: main_routes
    services:
      book:
        after:
          initial: blue
          backends:
            blue:
              cluster: book_blue
              static:
                - 10.0.1.1:80
            green:
              cluster: book_green
              registry: web
          hosts:
            - '*'
          prefix: /
          protocol: http
          verify:
            path: /
    settings:
      settings:
        after:
          proxies:
            admin: http://{peer}:9901
            traffic: http://{peer}:8080
            min: 1
            lost_after: 5m0s
  probed:
    - book
origin/00000000000000000002:
  request_key: request/X
origin/00000000000000000003:
  delta:
    services:
      book:
        before:
          initial: blue
          backends:
            blue:
              cluster: book_blue
              static:
                - 10.0.1.1:80
            green:
              cluster: book_green
              registry: web
          hosts:
            - '*'
          prefix: /
          protocol: http
          verify:
            path: /
        after:
          initial: blue
          backends:
            blue:
              cluster: book_blue
              static:
                - 10.0.1.1:80
            green:
              cluster: book_green
              registry: web
          hosts:
            - '*'
          prefix: /
          protocol: http
          retries: 1
          retry_on:
            - connect-failure
            - refused-stream
            - reset-before-request
          verify:
            path: /
  probed:
    - book
origin/00000000000000000004:
  delta:
    services:
      book:
        before:
          initial: blue
          backends:
            blue:
              cluster: book_blue
              static:
                - 10.0.1.1:80
            green:
              cluster: book_green
              registry: web
          hosts:
            - '*'
          prefix: /
          protocol: http
          retries: 1
          retry_on:
            - connect-failure
            - refused-stream
            - reset-before-request
          verify:
            path: /
        after:
          initial: blue
          backends:
            blue:
              cluster: book_blue
              static:
                - 10.0.1.1:80
            green:
              cluster: book_green
              registry: web
          hosts:
            - '*'
          prefix: /
          protocol: http
          verify:
            path: /
  probed:
    - book
origin/00000000000000000005: {}
plan/00000000000000000005:
  needs:
    '*':
      types:
        rds:
          - main_routes
      probes:
        - book
    grpc:*: {}
  subjects:
    - traffic/book
  min: 1
release/00000000000000000001:
  id: X
  generation: 1
  version: v1
  kind: apply
  service: ''
  backend: ''
  services:
    - book
  changed: true
  changes:
    - add listener main on 0.0.0.0:8080
    - add service book for * at /, with backends blue, green
  actor: anonymous
  reason: ''
  status: verified
  first_missing: null
  hint: ''
  rollback_of: null
  recovery: null
  created_at: 'X'
  deadline: 'X'
  on_failure: rollback
  versions:
    cds: v1-X
    eds: v1-X
    lds: v1-X
    rds: v1-X
  stages:
    - stage: received
      state: passed
      at: 'X'
    - stage: built
      state: passed
      at: 'X'
    - stage: stored
      state: passed
      at: 'X'
    - stage: cached
      state: passed
      at: 'X'
    - stage: sent
      state: passed
      at: 'X'
    - stage: acked
      state: passed
      at: 'X'
    - stage: active
      state: passed
      at: 'X'
    - stage: verified
      state: passed
      at: 'X'
  counts:
    targets: 1
    sent: 1
    acked: 1
    nacked: 0
    active: 1
    verified: 1
    lost: 0
release/00000000000000000002:
  id: X
  generation: 2
  version: v2
  kind: switch
  service: book
  backend: green
  moves:
    - service: book
      from: blue
      to: green
  changed: true
  changes:
    - 'service book: move the traffic from blue to green'
  actor: anonymous
  reason: build 7
  status: verified
  first_missing: null
  hint: ''
  rollback_of: null
  recovery: null
  created_at: 'X'
  deadline: 'X'
  on_failure: rollback
  versions:
    cds: v1-X
    eds: v1-X
    lds: v1-X
    rds: v2-X
  stages:
    - stage: received
      state: passed
      at: 'X'
    - stage: built
      state: passed
      at: 'X'
    - stage: stored
      state: passed
      at: 'X'
    - stage: cached
      state: passed
      at: 'X'
    - stage: sent
      state: passed
      at: 'X'
    - stage: acked
      state: passed
      at: 'X'
    - stage: active
      state: passed
      at: 'X'
    - stage: verified
      state: passed
      at: 'X'
  counts:
    targets: 1
    sent: 1
    acked: 1
    nacked: 0
    active: 1
    verified: 1
    lost: 0
release/00000000000000000003:
  id: X
  generation: 3
  version: v3
  kind: apply
  service: ''
  backend: ''
  services:
    - book
  changed: true
  changes:
    - 'service book: set retries to 1'
    - 'service book: set retry_on to ["connect-failure","refused-stream","reset-before-request"]'
  actor: anonymous
  reason: ''
  status: rejected
  first_missing: acked
  hint: 'The proxy a sent a NACK: it rejected rds v3-X: a simulated rejection. Correct the part of the config that Envoy''s error names; the proxy''s log has more.'
  rollback_of: null
  recovery:
    state: pending
    version: v4
  created_at: 'X'
  deadline: 'X'
  on_failure: rollback
  versions:
    cds: v1-X
    eds: v1-X
    lds: v1-X
    rds: v3-X
  stages:
    - stage: received
      state: passed
      at: 'X'
    - stage: built
      state: passed
      at: 'X'
    - stage: stored
      state: passed
      at: 'X'
    - stage: cached
      state: passed
      at: 'X'
    - stage: sent
      state: passed
      at: 'X'
    - stage: acked
      state: failed
      at: 'X'
    - stage: active
      state: pending
      at: null
    - stage: verified
      state: pending
      at: null
  counts:
    targets: 1
    sent: 1
    acked: 0
    nacked: 1
    active: 0
    verified: 0
    lost: 0
release/00000000000000000004:
  id: X
  generation: 4
  version: v4
  kind: rollback
  service: ''
  backend: ''
  services:
    - book
  changed: true
  changes:
    - 'service book: remove retries, which was 1'
    - 'service book: remove retry_on, which was ["connect-failure","refused-stream","reset-before-request"]'
  actor: controlplane
  reason: v3 was rejected
  status: verified
  first_missing: null
  hint: ''
  rollback_of: v3
  recovery: null
  created_at: 'X'
  deadline: 'X'
  on_failure: hold
  versions:
    cds: v1-X
    eds: v1-X
    lds: v1-X
    rds: v4-X
  stages:
    - stage: received
      state: passed
      at: 'X'
    - stage: built
      state: passed
      at: 'X'
    - stage: stored
      state: passed
      at: 'X'
    - stage: cached
      state: passed
      at: 'X'
    - stage: sent
      state: passed
      at: 'X'
    - stage: acked
      state: passed
      at: 'X'
    - stage: active
      state: passed
      at: 'X'
    - stage: verified
      state: passed
      at: 'X'
  counts:
    targets: 1
    sent: 1
    acked: 1
    nacked: 0
    active: 1
    verified: 1
    lost: 0
release/00000000000000000005:
  id: X
  generation: 5
  version: v5
  kind: rollout
  service: book
  backend: blue
  moves:
    - service: book
      from: green
      to: blue
  changed: true
  changes:
    - 'service book: send 10% of the traffic to blue (step 1 of 3)'
  actor: anonymous
  reason: ''
  rollout: X
  status: pending
  first_missing: acked
  hint: The proxy a was sent the release and has not replied. Check that it is not frozen or overloaded, and its link to the xDS port.
  rollback_of: null
  recovery: null
  created_at: 'X'
  deadline: 'X'
  on_failure: rollback
  versions:
    cds: v1-X
    eds: v1-X
    lds: v1-X
    rds: v5-X
  stages:
    - stage: received
      state: passed
      at: 'X'
    - stage: built
      state: passed
      at: 'X'
    - stage: stored
      state: passed
      at: 'X'
    - stage: cached
      state: passed
      at: 'X'
    - stage: sent
      state: passed
      at: 'X'
    - stage: acked
      state: pending
      at: null
    - stage: active
      state: pending
      at: null
    - stage: verified
      state: pending
      at: null
  counts:
    targets: 1
    sent: 1
    acked: 0
    nacked: 0
    active: 0
    verified: 0
    lost: 0
request/X:
  generation: 2
  intent: X
revision: 6
rollout/X:
  id: X
  kind: rollout
  service: book
  backend: blue
  from: green
  steps:
    - 10
    - 50
    - 100
  bake: 1m0s
  guard: null
  deadline: 2m0s
  phase: proving
  reason: v5 is not proven yet. The proxy a was sent the release and has not replied. Check that it is not frozen or overloaded, and its link to the xDS port.
  step: 1
  weight: 10
  traffic: 'v5 gives blue 10% of the traffic, and green the rest, but is not proven: some proxies may still split the traffic as before'
  shares:
    release: v5
    proven: false
    waves:
      - weights:
          blue: 10
          green: 90
  releases:
    - v5
  baked: 0s
  canary:
    requests: 0
    errors: 0
    client_errors: 0
    started: 0
    cut: 0
    timed: 0
    slow: 0
  live:
    requests: 0
    errors: 0
    client_errors: 0
    started: 0
    cut: 0
    timed: 0
    slow: 0
  actor: anonymous
  created_at: 'X'
  updated_at: 'X'
roster:
  - id: a
    group: default
    address: 10.1.0.1
rows/00000000000000000001:
  - ''
  - a
  - default
  - verified
  - got 200 from book_blue
  - v1-X
  - '1'
  - v1-X
  - '2'
  - v1-X
  - '3'
  - v1-X
  - '4'
rows/00000000000000000002:
  - ''
  - a
  - default
  - verified
  - got 200 from book_green
  - v1-X
  - '1'
  - v1-X
  - '5'
  - v1-X
  - '3'
  - v2-X
  - '6'
rows/00000000000000000003:
  - ''
  - a
  - default
  - nacked
  - 'it rejected rds v3-X: a simulated rejection'
  - v1-X
  - '1'
  - v1-X
  - '5'
  - v1-X
  - '3'
  - v3-X
  - '7'
  - a simulated rejection
rows/00000000000000000004:
  - ''
  - a
  - default
  - verified
  - got 200 from book_green
  - v1-X
  - '1'
  - v1-X
  - '5'
  - v1-X
  - '3'
  - v4-X
  - '8'
rows/00000000000000000005:
  - ''
  - a
  - default
  - sent
  - v1-X
  - '1'
  - v1-X
  - '5'
  - v1-X
  - '3'
  - v5-X
  - '9'
series/X:
  interval: 2s
  points:
    - at: 'X'
      canary:
        errors: 0
        p99: 0s
        requests: 0
      live:
        errors: 0
        p99: 0s
        requests: 0
      unproven: true
      weight: 10
