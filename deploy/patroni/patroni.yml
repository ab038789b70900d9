# The same on all three machines. `node` adds the addresses and passwords from cluster.env.
scope: paykeel

bootstrap:
  # Read once, when the cluster is made. Change these later with `node ctl edit-config`.
  dcs:
    # A commit returns only once a standby has it, and only that standby can be promoted. Strict
    # means that with no standby left, writes wait rather than go on unprotected.
    synchronous_mode: true
    synchronous_mode_strict: true
    # A machine that dies or hangs is replaced when its lease runs out. 20 s is Patroni's minimum.
    ttl: 20
    loop_wait: 2
    retry_timeout: 8
    # If only PostgreSQL crashes, promote the standby rather than wait for crash recovery.
    primary_start_timeout: 0
    # Keep the primary while etcd is down, as long as it can reach both other nodes.
    failsafe_mode: true
    postgresql:
      use_pg_rewind: true
      use_slots: true
      parameters:
        max_connections: 200
        password_encryption: scram-sha-256
        synchronous_commit: "on"
        timezone: UTC
        wal_keep_size: 1GB # For pg_rewind, which brings a former primary back as a standby.
        max_slot_wal_keep_size: 20GB # A standby that stays away must not fill the primary's disk.
  initdb:
    - encoding: UTF8
    - locale: C
    - data-checksums
  post_bootstrap: ./node create-database

postgresql:
  basebackup:
    checkpoint: fast # Or a new standby waits minutes for its copy to begin.
  pg_hba:
    - host replication replicator all scram-sha-256
    - host all all all scram-sha-256
  parameters:
    unix_socket_directories: ""
  # A former primary that cannot be rewound is copied afresh. It has no acknowledged commit of its own.
  remove_data_directory_on_rewind_failure: true
  remove_data_directory_on_diverged_timelines: true
