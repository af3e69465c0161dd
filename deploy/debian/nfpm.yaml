name: controlplane
version: ${VERSION}
arch: ${ARCH}
section: net
maintainer: The controlplane project <controlplane@example.com>
description: Moves an Envoy fleet's traffic from blue to green, and proves that it moved
depends: [passwd]
recommends: [ca-certificates]
contents:
  - {src: controlplane, dst: /usr/bin/controlplane}
  - {src: deploy/debian/controlplane.service, dst: /usr/lib/systemd/system/controlplane.service}
  - {src: deploy/debian/environment, dst: /etc/controlplane/environment, type: config|noreplace, file_info: {mode: 0600}}
  - {src: deploy/debian/controlplane-envoy.service, dst: /usr/lib/systemd/system/controlplane-envoy.service}
  - {src: deploy/debian/envoy-environment, dst: /etc/controlplane/envoy-environment, type: config|noreplace, file_info: {mode: 0600}}
  - {src: completions/controlplane.bash, dst: /usr/share/bash-completion/completions/controlplane}
  - {src: completions/controlplane.zsh, dst: /usr/share/zsh/vendor-completions/_controlplane}
  - {src: completions/controlplane.fish, dst: /usr/share/fish/vendor_completions.d/controlplane.fish}
  - {src: README.md, dst: /usr/share/doc/controlplane/README.md}
  - {src: docs, dst: /usr/share/doc/controlplane/docs, type: tree}
  - {src: deploy, dst: /usr/share/doc/controlplane/deploy, type: tree}
scripts:
  postinstall: deploy/debian/postinst
  preremove: deploy/debian/prerm
