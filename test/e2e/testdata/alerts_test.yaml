rule_files: [../../../deploy/prometheus/alerts.yaml]
tests:
  - name: a change of leader is quiet, and the loss of the last one is not
    interval: 1m
    input_series:
      - {series: 'controlplane_leader{instance="a"}', values: 1 1 0 0 0 0 0 0}
      - {series: 'controlplane_leader{instance="b"}', values: 0 0 1 1 1 0 0 0}
    alert_rule_test:
      - {eval_time: 4m, alertname: ControlplaneHasNoLeader}
      - eval_time: 7m
        alertname: ControlplaneHasNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No server can make a release or change endpoints. The proxies keep serving. Check the servers, and etcd."}
  - name: the first failed release alerts, and a good one does not
    interval: 1m
    input_series:
      - {series: 'controlplane_releases_total{kind="switch",status="failed"}', values: 0 0 0 1 1}
      - {series: 'controlplane_releases_total{kind="switch",status="verified"}', values: 0 1 2 3 4}
    alert_rule_test:
      - {eval_time: 2m, alertname: ControlplaneReleaseFailed}
      - eval_time: 4m
        alertname: ControlplaneReleaseFailed
        exp_alerts:
          - exp_labels: {severity: warning, kind: switch, status: failed}
            exp_annotations: {summary: "A release (switch) has ended as failed. Run controlplane releases."}
  - name: a backend with traffic and no instance is named, and an idle one is not
    interval: 1m
    input_series:
      - {series: 'controlplane_backend_weight_percent{service="shop",backend="blue"}', values: 100x5}
      - {series: 'controlplane_backend_weight_percent{service="shop",backend="green"}', values: 0x5}
      - {series: 'controlplane_backend_ready_instances{service="shop",backend="blue"}', values: 2 2 2 0 0 0}
      - {series: 'controlplane_backend_ready_instances{service="shop",backend="green"}', values: 0x5}
    alert_rule_test:
      - {eval_time: 2m, alertname: ControlplaneServiceHasNoInstance}
      - eval_time: 5m
        alertname: ControlplaneServiceHasNoInstance
        exp_alerts:
          - exp_labels: {severity: critical, service: shop, backend: blue}
            exp_annotations: {summary: "blue of shop has traffic, and no ready instance. Run controlplane doctor."}
  - name: maintenance excuses a stopped backend, and alerts when it lasts
    interval: 1m
    input_series:
      - {series: 'controlplane_service_maintenance{service="shop"}', values: 1x70}
      - {series: 'controlplane_service_maintenance{service="docs"}', values: 0x70}
      - {series: 'controlplane_backend_weight_percent{service="shop",backend="blue"}', values: 100x70}
      - {series: 'controlplane_backend_ready_instances{service="shop",backend="blue"}', values: 0x70}
    alert_rule_test:
      - {eval_time: 30m, alertname: ControlplaneServiceHasNoInstance}
      - {eval_time: 30m, alertname: ControlplaneServiceStillInMaintenance}
      - eval_time: 61m
        alertname: ControlplaneServiceStillInMaintenance
        exp_alerts:
          - exp_labels: {severity: warning, service: shop}
            exp_annotations: {summary: "shop has been in maintenance for an hour. controlplane maintenance off ends that."}
  - name: a lost way back alerts just after a move, and not once the old side is due to be stopped
    interval: 1m
    input_series:
      - {series: 'controlplane_service_moved_generation{service="shop"}', values: 2 7x20}
      - {series: 'controlplane_service_rollback{service="shop",state="blocked"}', values: 0 0 0 1x18}
      - {series: 'controlplane_service_moved_generation{service="docs"}', values: 3x21}
      - {series: 'controlplane_service_rollback{service="docs",state="blocked"}', values: 1x21}
    alert_rule_test:
      - {eval_time: 2m, alertname: ControlplaneServiceCannotRollBack}
      - eval_time: 5m
        alertname: ControlplaneServiceCannotRollBack
        exp_alerts:
          - exp_labels: {severity: warning, service: shop, state: blocked}
            exp_annotations: {summary: "shop has just moved, and a rollback would not work. Run controlplane status."}
      - {eval_time: 15m, alertname: ControlplaneServiceCannotRollBack}
  - name: a receiver alerts once a message has waited for long, or is dropped
    interval: 5m
    input_series:
      - {series: 'controlplane_notifications_oldest_seconds{receiver="team"}', values: 0 300 600 900}
      - {series: 'controlplane_notifications_dropped_total{receiver="team"}', values: 7 7 7 8}
    alert_rule_test:
      - {eval_time: 10m, alertname: ControlplaneReceiverDown}
      - {eval_time: 10m, alertname: ControlplaneNotificationsDropped}
      - eval_time: 15m
        alertname: ControlplaneReceiverDown
        exp_alerts:
          - exp_labels: {severity: warning, receiver: team}
            exp_annotations: {summary: "A notification for team has waited for over 10 minutes. Run controlplane notify status."}
      - eval_time: 15m
        alertname: ControlplaneNotificationsDropped
        exp_alerts:
          - exp_labels: {severity: warning, receiver: team}
            exp_annotations: {summary: "Notifications for team were dropped. Run controlplane notify status."}
