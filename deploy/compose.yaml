# Paykeel and its database on one machine. Settings go in `.env` beside this file: see docs/deploy.md.

x-paykeel: &paykeel
  image: paykeel
  env_file: .env
  environment:
    DATABASE_URL: postgres://paykeel:${POSTGRES_PASSWORD:?set it in .env}@database/paykeel
    # The host's proxy arrives from a Docker network's gateway, and nobody else can reach the port.
    TRUSTED_PROXIES: ${TRUSTED_PROXIES:-172.16.0.0/12,192.168.0.0/16}
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-lasting: &lasting
  <<: *paykeel
  restart: unless-stopped
  depends_on:
    migrate:
      condition: service_completed_successfully

services:
  database:
    image: postgres:15
    environment:
      POSTGRES_USER: paykeel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["database:/var/lib/postgresql/data"]
    shm_size: 256mb
    restart: unless-stopped
    healthcheck:
      # Over TCP, because the image's first start runs a temporary server on the Unix socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=paykeel]
      interval: 2s
      retries: 30

  migrate:
    <<: *paykeel
    build: ..
    command: [migrate]
    depends_on:
      database:
        condition: service_healthy

  web:
    <<: *lasting
    ports: ["127.0.0.1:8000:8000"] # Only for the TLS proxy.
    stop_grace_period: 45s # `serve` allows its requests 35.
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 10s
      timeout: 5s
      start_period: 30s

  worker:
    <<: *lasting
    command: [run_outbox]
    stop_grace_period: 75s # Longer than OUTBOX_LEASE_SECONDS.

  sweeper:
    <<: *lasting
    command: [sweep_expired]
    stop_grace_period: 30s

volumes:
  database:
