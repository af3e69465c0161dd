version: "2"
run:
  build-tags: [integrations, lab, record]
linters:
  default: standard
  enable: [bodyclose, depguard, errorlint, gocritic, misspell, nolintlint, revive, unconvert, unparam, usetesting]
  exclusions:
    presets: [std-error-handling]
  settings:
    errcheck:
      # It is an assertion, which also returns the problem that it found.
      exclude-functions: [(*example.com/controlplane/internal/control/controltest.Site).Problem]
    # Imports point one way. docs/architecture.md has the picture.
    depguard:
      rules:
        leaves:
          files: ["**/internal/spec/*.go", "**/internal/store/*.go", "**/internal/release/*.go", "**/internal/loop/*.go", "**/internal/bounded/*.go", "!$test"]
          deny: [{pkg: example.com/controlplane, desc: this package imports none of ours}]
        on-spec-alone:
          files: ["**/internal/snapshot/*.go", "**/internal/verify/*.go", "**/internal/certs/*.go", "**/internal/rollout/*.go", "!$test"]
          list-mode: lax
          allow: [example.com/controlplane/internal/spec]
          deny: [{pkg: example.com/controlplane, desc: this package imports only spec}]
        check:
          files: ["**/internal/check/*.go", "!$test"]
          list-mode: lax
          allow: [example.com/controlplane/internal/bounded, example.com/controlplane/internal/rollout, example.com/controlplane/internal/spec]
          deny: [{pkg: example.com/controlplane, desc: a check knows nothing of the server's state}]
        discovery:
          files: ["**/internal/discovery/**", "!$test"]
          list-mode: lax
          allow: [example.com/controlplane/internal/discovery, example.com/controlplane/internal/spec]
          deny: [{pkg: example.com/controlplane, desc: discovery imports only spec}]
        xds:
          files: ["**/internal/xds/*.go", "!$test"]
          list-mode: lax
          allow: [example.com/controlplane/internal/snapshot, example.com/controlplane/internal/release]
          deny: [{pkg: example.com/controlplane, desc: xds imports only snapshot and release}]
        below-the-writer:
          files: ["**/internal/head/*.go", "**/internal/history/*.go", "**/internal/fleet/*.go", "**/internal/acme/*.go",
                  "**/internal/notify/*.go", "**/internal/access/*.go", "!$test"]
          deny:
            - {pkg: example.com/controlplane/internal/control, desc: the writer stands on these}
            - {pkg: example.com/controlplane/internal/xds, desc: only the writer publishes}
        through-the-history:
          files: ["**/internal/fleet/*.go", "**/internal/doctor/*.go", "**/internal/acme/*.go", "**/internal/notify/*.go", "!$test"]
          deny: [{pkg: example.com/controlplane/internal/store, desc: only history knows the keys}]
        below-the-api:
          files: ["**/internal/control/*.go", "**/internal/doctor/*.go", "**/internal/replica/*.go", "!$test"]
          deny: [{pkg: example.com/controlplane/internal/admin, desc: the API stands on these}]
        users-of-the-api:
          files: ["**/internal/api/*.go", "**/internal/client/*.go", "**/internal/cli/*.go", "**/internal/dashboard/*.go",
                  "**/internal/routing/*.go", "!$test"]
          list-mode: lax
          allow:
            - example.com/controlplane/internal/api
            - example.com/controlplane/internal/certs
            - example.com/controlplane/internal/client
            - example.com/controlplane/internal/release
            - example.com/controlplane/internal/rollout
            - example.com/controlplane/internal/routing
            - example.com/controlplane/internal/spec
          deny: [{pkg: example.com/controlplane, desc: the API's users know only its plain types}]
        storage:
          files: ["!**/internal/store/*.go"]
          deny: [{pkg: go.etcd.io, desc: only store knows the database}]
