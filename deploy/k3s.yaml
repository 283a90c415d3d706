# Fill /var/lib/metatoken with `metatoken prepare` first; docs/deployment.md has the commands.
# kubectl create configmap metatoken --from-file=deploy/params.yaml
# kubectl apply -f deploy/k3s.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: metatoken
spec:
  replicas: 1
  strategy:
    type: Recreate  # Two copies would publish on the same topics.
  selector:
    matchLabels: {app: metatoken}
  template:
    metadata:
      labels: {app: metatoken}
    spec:
      # runtimeClassName: nvidia  # On a Jetson.
      # DDS discovers over the host's network, and passes images through its shared memory.
      hostNetwork: true
      hostIPC: true
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        # On a Jetson, the numbers that `getent group video render` shows: CUDA needs both.
        # supplementalGroups: [44, 104]
      containers:
        - name: metatoken
          image: metatoken:0.1.0
          imagePullPolicy: IfNotPresent
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          resources:
            requests: {cpu: "2", memory: 1Gi}
            limits: {memory: 2Gi}
          # Readiness, because a restart cures no unplugged camera and would silence the filter.
          # The launch file already respawns a dead or hung node.
          readinessProbe:
            exec:
              command: [/entrypoint.sh, ros2, run, metatoken_node, health, --ros-args, --params-file, /config/params.yaml]
            periodSeconds: 20
            timeoutSeconds: 15
            failureThreshold: 2
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: models
          hostPath: {path: /var/lib/metatoken, type: Directory}
        - name: config
          configMap: {name: metatoken}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
