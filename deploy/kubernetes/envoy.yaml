# Two proxies, for a listener on port 8080. A pod that is stopped finishes its requests, and then leaves the roster.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: envoy, namespace: edge}
spec:
  replicas: 2
  serviceName: envoy
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: envoy}}
  template:
    metadata: {labels: {app: envoy}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532, fsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
      terminationGracePeriodSeconds: 55 # The preStop sleep, --drain-timeout, and 15 s for the steps around it.
      containers:
        - name: envoy
          image: controlplane-envoy
          command: [controlplane, envoy, --node, $(POD), --xds, "controlplane.edge.svc:18000", --admin, "0.0.0.0:19901",
            --token-file, /token/token, --drain-timeout, 30s]
          env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
          ports: [{name: http, containerPort: 8080}, {name: admin, containerPort: 19901}]
          readinessProbe: {httpGet: {path: /ready, port: admin}, periodSeconds: 2}
          lifecycle: {preStop: {sleep: {seconds: 10}}} # Until the load balancer has let go of it.
          resources: {requests: {cpu: 100m, memory: 128Mi}}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
          volumeMounts: [{name: tmp, mountPath: /tmp}, {name: token, mountPath: /token}]
      volumes:
        - {name: tmp, emptyDir: {medium: Memory}}
        - {name: token, secret: {secretName: envoy}}
---
apiVersion: v1
kind: Service
metadata: {name: envoy, namespace: edge}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local # Envoy sees the client's address, and the load balancer sends only to nodes that have a ready proxy.
  selector: {app: envoy}
  ports: [{name: http, port: 80, targetPort: http}]
---
# Envoy's admin has no password, so only the server may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: envoy, namespace: edge}
spec:
  podSelector: {matchLabels: {app: envoy}}
  ingress:
    - ports: [{port: http}]
    - ports: [{port: admin}]
      from: [{podSelector: {matchLabels: {app: controlplane}}}]
