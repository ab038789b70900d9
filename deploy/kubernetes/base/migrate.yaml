# Until this has run, new web pods are not ready and new workers exit, so nothing need wait for it.
apiVersion: batch/v1
kind: Job
metadata:
  name: paykeel-migrate
spec:
  backoffLimit: 6
  ttlSecondsAfterFinished: 600 # A Job cannot be changed, so it makes way for the next release's.
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: paykeel
          image: paykeel
          args: [migrate]
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {memory: 512Mi}
