# Set both passwords, in the environment or in docker/.env, then: docker compose -f docker/compose.yaml up -d
name: trajseg

services:
  database:
    build: &build
      context: ..
      dockerfile: docker/Dockerfile
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set it to the password of the superuser postgres}
      TRAJSEG_WORKER_PASSWORD: ${TRAJSEG_WORKER_PASSWORD:?Set it to the password of the login trajseg_worker}
    ports:
      - 127.0.0.1:${TRAJSEG_PORT:-5432}:5432
    volumes:
      - data:/var/lib/postgresql/data
    shm_size: 1gb
    healthcheck:
      # Over TCP, which the server opens only once the set-up is done.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, postgres]
      interval: 5s
      start_period: 2m
    restart: unless-stopped

  worker:
    build: *build
    entrypoint: [trajseg, worker]
    command: []
    user: postgres
    init: true
    stop_signal: SIGTERM
    environment:
      TRAJSEG_DB: postgresql://trajseg_worker@database/trajseg
      PGPASSWORD: ${TRAJSEG_WORKER_PASSWORD:?}
      NUMBA_CACHE_DIR: /tmp/numba
    depends_on:
      database:
        condition: service_healthy
    restart: unless-stopped

volumes:
  data:
