# `audit` and `reconcile` report a finding by failing, so alert on these Jobs, and do not retry them.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: paykeel-purge
spec:
  schedule: "10 3 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: paykeel
              image: paykeel
              args: [purge]
              resources:
                requests: {cpu: 100m, memory: 192Mi}
                limits: {memory: 512Mi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: paykeel-audit
spec:
  schedule: "40 3 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: paykeel
              image: paykeel
              args: [audit]
              resources:
                requests: {cpu: 100m, memory: 192Mi}
                limits: {memory: 512Mi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: paykeel-reconcile
spec:
  schedule: "10 4 * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: paykeel
              image: paykeel
              args: [reconcile]
              resources:
                requests: {cpu: 100m, memory: 192Mi}
                limits: {memory: 512Mi}
