apiVersion: apps/v1
kind: Deployment
metadata:
  name: paykeel-web
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: web
  template:
    metadata:
      labels:
        app.kubernetes.io/component: web
    spec:
      terminationGracePeriodSeconds: 50 # The pause below, and the 35 that `serve` allows requests.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/component: web
      containers:
        - name: paykeel
          image: paykeel
          args: [serve, --bind, "0.0.0.0:8000", --workers, "1"]
          ports:
            - name: http
              containerPort: 8000
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 30
          # Not /readyz: a restart does not mend the database.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5 # Longer than DATABASE_WAIT_SECONDS.
          lifecycle:
            preStop: # Keeps answering until the Service has stopped sending requests.
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 512Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: paykeel-web
spec:
  selector:
    app.kubernetes.io/component: web
  ports:
    - name: http
      port: 8000
      targetPort: http
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: paykeel-web
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: web
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: paykeel-web
spec:
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: paykeel-web
  minReplicas: 2
  maxReplicas: 4 # Each may take WEB_THREADS database connections.
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 100}
