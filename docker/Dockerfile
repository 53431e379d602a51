# Build from the repository's root: docker build -f docker/Dockerfile .
FROM postgres:15-bookworm

COPY pyproject.toml README.md /usr/src/trajseg/
COPY trajseg_db /usr/src/trajseg/trajseg_db
COPY sql /usr/src/trajseg/sql
COPY migrations /usr/src/trajseg/migrations
COPY docker/install.sh /usr/src/trajseg/docker/
RUN /usr/src/trajseg/docker/install.sh /opt/trajseg && rm -rf /var/lib/apt/lists/* /root/.cache
COPY docker/set-up-database.sh /docker-entrypoint-initdb.d/

ENV PATH=/opt/trajseg/bin:$PATH POSTGRES_DB=trajseg
# Through the socket, pg_cron needs no password. The image's entry point also uses these during set-up.
CMD ["postgres", "-c", "shared_preload_libraries=pg_cron", "-c", "cron.database_name=trajseg", \
     "-c", "cron.host=/var/run/postgresql", "-c", "jit=off", "-c", "max_wal_size=4GB"]
