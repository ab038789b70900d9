# What `loops` and `cron` both run. Apply one of those, and not this.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [defaults.yaml, migrate.yaml, web.yaml, daily.yaml]
