# No lasting background process. A payment then waits up to a minute for its provider to be called.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../base, minutely.yaml]
components: [../common]
