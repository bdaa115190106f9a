# A pod with leakhunt beside its program. Copy shareProcessNamespace, the second container and the
# volume into your own pod's template, and give --pid the name of your program's executable.
apiVersion: v1
kind: Pod
metadata:
  name: app
  annotations:
    prometheus.io/scrape: "true"
    prometheus.io/port: "9464"
spec:
  shareProcessNamespace: true
  containers:
    - name: app
      image: REGISTRY/app:VERSION
      resources:
        limits: {memory: 256Mi}
    - name: leakhunt
      image: REGISTRY/leakhunt:VERSION
      args:
        - watch
        - --pid=app
        - --restart-wait=10m # longer than CrashLoopBackOff ever waits
        - --max-memory=400MiB
        - --listen=0.0.0.0:9464 # the report has no password: keep this port inside the cluster
        - --output=/var/lib/leakhunt/capture
        - --report=/var/lib/leakhunt/report.json
      ports:
        - {name: leakhunt, containerPort: 9464}
      # Under a limit of its own, leakhunt takes none of the program's memory, and outlives its OOM kill.
      resources:
        requests: {cpu: 50m, memory: 128Mi}
        limits: {memory: 512Mi}
      securityContext:
        runAsUser: 0
        runAsNonRoot: false
        readOnlyRootFilesystem: true
        capabilities: {add: [SYS_PTRACE]}
      volumeMounts:
        - {name: leakhunt, mountPath: /var/lib/leakhunt}
  volumes:
    - {name: leakhunt, emptyDir: {sizeLimit: 1Gi}}
