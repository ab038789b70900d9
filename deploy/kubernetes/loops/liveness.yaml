# A loop has no port, so it shows that it still turns by touching a file.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    spec:
      containers:
        - name: paykeel
          env:
            - {name: LIVENESS_FILE, value: /tmp/alive}
          livenessProbe:
            exec:
              command: [sh, -c, 'find "$LIVENESS_FILE" -mmin -2 | grep -q .']
            initialDelaySeconds: 60
            periodSeconds: 20
            timeoutSeconds: 5
