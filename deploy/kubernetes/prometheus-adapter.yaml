# Values for prometheus-adapter's Helm chart, which hands the lag to the workers' autoscaler.
rules:
  external:
    - seriesQuery: paykeel_outbox_lag_seconds
      resources:
        namespaced: false
      # Every web pod reports the whole system, so a sum would multiply it.
      metricsQuery: max(<<.Series>>)
