# Gives every pod its settings and its confinement.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
labels:
  - pairs:
      app.kubernetes.io/name: paykeel
    includeSelectors: true
patches:
  - path: pod.yaml
    target:
      kind: Deployment|Job
  - path: cron-pod.yaml
    target:
      kind: CronJob
