# Collectors that take logs over HTTP and sign in by workload identity. docs/install.md says what to fill in.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: adxflow
  annotations:
    azure.workload.identity/client-id: CLIENT_ID
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: adxflow
data:
  adxflow.yml: |
    data_dir: /var/lib/adxflow
    memory: 256MB
    grace_period: 45s
    admin: 0.0.0.0:9090
    admin_token: ${file:/run/adxflow/admin-token}
    sources:
      - name: web
        type: http
        properties:
          listen: 0.0.0.0:8080
          token: ${file:/run/adxflow/sender-token}
    targets:
      - name: adx
        properties:
          endpoint: https://NAME.REGION.kusto.windows.net
          database: logs
          table: events
          auth: workload_identity
---
apiVersion: v1
kind: Service
metadata:
  name: adxflow
spec:
  selector:
    app.kubernetes.io/name: adxflow
  ports:
    - {name: logs, port: 8080, targetPort: logs}
---
# Names each pod, for Prometheus and the status page, whether or not it is ready.
apiVersion: v1
kind: Service
metadata:
  name: adxflow-pods
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: adxflow
  ports:
    - {name: admin, port: 9090, targetPort: admin}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: adxflow
spec:
  serviceName: adxflow-pods
  replicas: 2
  # A pod whose queue is full is not ready, and must not keep the others from starting.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: adxflow
  template:
    metadata:
      labels:
        app.kubernetes.io/name: adxflow
        azure.workload.identity/use: "true"
    spec:
      serviceAccountName: adxflow
      automountServiceAccountToken: false
      # Their variables would start with ADXFLOW_, as its own do.
      enableServiceLinks: false
      # Longer than the pause before the stop and `grace_period` together.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: adxflow
          image: REGISTRY/adxflow:0.1.0
          ports:
            - {name: logs, containerPort: 8080}
            - {name: admin, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 10
            periodSeconds: 20
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 5
          lifecycle:
            # Lets the Service take the pod off its list before it stops listening.
            preStop:
              exec: {command: [sleep, "5"]}
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/adxflow}
            - {name: config, mountPath: /etc/adxflow, readOnly: true}
            - {name: tokens, mountPath: /run/adxflow, readOnly: true}
      volumes:
        - name: config
          configMap: {name: adxflow}
        - name: tokens
          secret: {secretName: adxflow}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 32Gi}
