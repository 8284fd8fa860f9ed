# A collector on each node, which follows the logs of its pods. docs/containers.md says what to fill in.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: adxflow-node
  annotations:
    azure.workload.identity/client-id: CLIENT_ID
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: adxflow-node
data:
  adxflow.yml: |
    data_dir: /var/lib/adxflow
    memory: 128MB
    threads: 2
    grace_period: 20s
    admin: 0.0.0.0:9090
    admin_token: ${file:/run/adxflow/admin-token}
    # The queue shares the node's disk with everything else.
    queue: {size: 2GB}
    sources:
      - name: pods
        type: file
        properties:
          follow: true
          paths: ["/var/log/pods/*/*/*.log"]
          # Its own messages about a cluster that is away would add to the queue.
          exclude: ["/var/log/pods/*_adxflow-node-*"]
    targets:
      - name: adx
        properties:
          endpoint: https://NAME.REGION.kusto.windows.net
          database: logs
          table: containers
          auth: workload_identity
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: adxflow-node
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: adxflow-node
  template:
    metadata:
      labels:
        app.kubernetes.io/name: adxflow-node
        azure.workload.identity/use: "true"
    spec:
      serviceAccountName: adxflow-node
      automountServiceAccountToken: false
      # Their variables would start with ADXFLOW_, as its own do.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30
      nodeSelector: {kubernetes.io/os: linux}
      tolerations:
        - operator: Exists
      securityContext:
        # Root owns the log files, and the folder that the kubelet makes for the queue.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: adxflow
          image: REGISTRY/adxflow:0.1.0
          ports:
            - {name: admin, containerPort: 9090}
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            timeoutSeconds: 10
            periodSeconds: 20
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: pods, mountPath: /var/log/pods, readOnly: true}
            - {name: data, mountPath: /var/lib/adxflow}
            - {name: config, mountPath: /etc/adxflow, readOnly: true}
            - {name: tokens, mountPath: /run/adxflow, readOnly: true}
      volumes:
        - name: pods
          hostPath: {path: /var/log/pods, type: Directory}
        # Positions and the queue outlast the pod.
        - name: data
          hostPath: {path: /var/lib/adxflow, type: DirectoryOrCreate}
        - name: config
          configMap: {name: adxflow-node}
        - name: tokens
          secret: {secretName: adxflow-node}
