apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleet
spec:
  # No replicas: the autoscaler owns that number.
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: tidemark
      app.kubernetes.io/instance: fleet
  progressDeadlineSeconds: 3600 # a new revision is ready only once it has rebuilt its state
  strategy:
    # A pod whose edit is refused never becomes ready, so the old pods keep running. One with a higher revision takes
    # over all tasks when it is ready, and the old pods then stand by until they are replaced.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  template:
    metadata:
      labels: *labels
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60 # time for the last checkpoint
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: *labels}
      containers:
        - name: processor
          image: tidemark
          env:
            # In full, because KEDA reads it from another namespace.
            - {name: KAFKA_BROKERS, value: "kafka.default.svc:9092"}
            - {name: TMPDIR, value: /var/lib/tidemark} # for state that outgrows memory
          envFrom:
            - secretRef: {name: fleet} # REDIS_URL and TIDEMARK_DASHBOARD_TOKEN
          ports:
            - {name: http, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
            periodSeconds: 5
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/tidemark, readOnly: true}
            - {name: spill, mountPath: /var/lib/tidemark}
      volumes:
        - name: job
          configMap: {name: fleet}
        - name: spill
          emptyDir: {}
