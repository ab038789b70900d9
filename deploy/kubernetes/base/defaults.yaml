# Settings that the Secret `paykeel` overrides.
apiVersion: v1
kind: ConfigMap
metadata:
  name: paykeel-defaults
data:
  # The usual pod network. Narrow it to your ingress, since any pod in it can invent an address.
  TRUSTED_PROXIES: 10.0.0.0/8
