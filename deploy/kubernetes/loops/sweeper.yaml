apiVersion: apps/v1
kind: Deployment
metadata:
  name: paykeel-sweeper
spec:
  replicas: 1 # More are safe, and seldom needed.
  selector:
    matchLabels:
      app.kubernetes.io/component: sweeper
  template:
    metadata:
      labels:
        app.kubernetes.io/component: sweeper
    spec:
      terminationGracePeriodSeconds: 30
      containers:
        - name: paykeel
          image: paykeel
          args: [sweep_expired]
          resources:
            requests: {cpu: 50m, memory: 192Mi}
            limits: {memory: 512Mi}
