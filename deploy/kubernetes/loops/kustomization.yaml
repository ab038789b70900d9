# The usual set-up: workers and a sweeper that keep running.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, worker.yaml, sweeper.yaml]
components: [../common]
patches:
  - path: liveness.yaml
    target:
      kind: Deployment
      name: paykeel-(worker|sweeper)
