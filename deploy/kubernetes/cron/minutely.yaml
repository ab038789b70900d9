apiVersion: batch/v1
kind: CronJob
metadata:
  name: paykeel-worker
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          terminationGracePeriodSeconds: 75 # Longer than OUTBOX_LEASE_SECONDS.
          containers:
            - name: paykeel
              image: paykeel
              args: [run_outbox, --once]
              resources:
                requests: {cpu: 100m, memory: 192Mi}
                limits: {memory: 512Mi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: paykeel-sweeper
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 60
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: paykeel
              image: paykeel
              args: [sweep_expired, --once]
              resources:
                requests: {cpu: 100m, memory: 192Mi}
                limits: {memory: 512Mi}
