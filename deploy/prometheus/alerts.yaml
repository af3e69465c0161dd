# For one installation, scraped as the job "controlplane". With replicas, scrape each.
groups:
  - name: controlplane
    rules:
      - alert: ControlplaneHasNoLeader
        expr: absent(controlplane_leader == 1)
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "No server can make a release or change endpoints. The proxies keep serving. Check the servers, and etcd."}
      - alert: ControlplaneReplicaDown
        expr: up{job="controlplane"} == 0 or controlplane_cut_off == 1
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} is down or cut off. See its log, and controlplane replicas."}
      - alert: ControlplaneStoreFailing
        expr: increase(controlplane_store_errors_total[5m]) > 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Writes to the store fail. Check the disk, or etcd."}
      - alert: ControlplaneServiceHasNoInstance
        expr: >
          controlplane_backend_ready_instances == 0 and controlplane_backend_weight_percent > 0
          unless ignoring (backend) controlplane_service_maintenance == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.backend }} of {{ $labels.service }} has traffic, and no ready instance. Run controlplane doctor."}
      # The old side is stopped in the end, so this looks only at the time after a move. Keep that within blue-green.sh's KEEP.
      - alert: ControlplaneServiceCannotRollBack
        expr: >
          controlplane_service_rollback{state="blocked"} == 1
          and ignoring (state) changes(controlplane_service_moved_generation[10m]) > 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.service }} has just moved, and a rollback would not work. Run controlplane status."}
      - alert: ControlplaneServiceStillInMaintenance
        expr: controlplane_service_maintenance == 1
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.service }} has been in maintenance for an hour. controlplane maintenance off ends that."}
      - alert: ControlplaneReleaseFailed
        expr: increase(controlplane_releases_total{status=~"rejected|failed|timed_out"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A release ({{ $labels.kind }}) has ended as {{ $labels.status }}. Run controlplane releases."}
      - alert: ControlplaneRolloutFailed
        expr: increase(controlplane_rollouts_total{phase=~"rolled_back|failed"}[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A {{ $labels.kind }} has ended as {{ $labels.phase }}. Run controlplane rollout list."}
      - alert: ControlplaneProxiesOutOfSync
        expr: controlplane_proxies{state=~"rejecting|lost"} > 0
        for: 2m
        labels: {severity: warning}
        annotations: {summary: "Proxies that are {{ $labels.state }}: {{ $value }}. Run controlplane nodes."}
      - alert: ControlplaneSourceStale
        expr: controlplane_backends_stale > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "A source of instances fails, and its last good set is in service. Run controlplane status."}
      - alert: ControlplaneCertificateExpiring
        expr: controlplane_certificate_expiry_timestamp_seconds{file!~"acme:.*"} - time() < 14 * 86400
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.file }} expires within 14 days."}
      - alert: ControlplaneCertificateNotRenewed
        expr: controlplane_acme_hosts{state="not_renewed"} > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "The CA has not renewed a certificate. Run controlplane status."}
      - alert: ControlplaneCertificateMissing
        expr: controlplane_acme_hosts{state="missing"} > 0
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "A host has no valid certificate from the CA. Run controlplane status."}
      - alert: ControlplaneCertificateUnusable
        expr: controlplane_certificate_problems > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "A certificate on disk is not being served. Run controlplane status."}
      - alert: ControlplaneReceiverDown
        expr: controlplane_notifications_oldest_seconds > 600
        labels: {severity: warning}
        annotations: {summary: "A notification for {{ $labels.receiver }} has waited for over 10 minutes. Run controlplane notify status."}
      - alert: ControlplaneNotificationsDropped
        expr: increase(controlplane_notifications_dropped_total[1h]) > 0
        labels: {severity: warning}
        annotations: {summary: "Notifications for {{ $labels.receiver }} were dropped. Run controlplane notify status."}
