apiVersion: apps/v1
kind: Deployment
metadata:
  name: paykeel-worker
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        app.kubernetes.io/component: worker
    spec:
      terminationGracePeriodSeconds: 75 # Longer than OUTBOX_LEASE_SECONDS.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: worker
      containers:
        - name: paykeel
          image: paykeel
          args: [run_outbox]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 512Mi}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: paykeel-worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: worker
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: paykeel-worker
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: paykeel-worker
  minReplicas: 2
  maxReplicas: 6 # A slow provider causes lag too, and each worker adds to the calls that it gets.
  metrics:
    - type: External # Served by prometheus-adapter: see ../prometheus-adapter.yaml.
      external:
        metric:
          name: paykeel_outbox_lag_seconds
        target: {type: Value, value: "5"}
  behavior:
    scaleUp:
      policies: # Lag falls only some time after a worker is added, so add few at once.
        - {type: Pods, value: 2, periodSeconds: 60}
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - {type: Pods, value: 1, periodSeconds: 120}
