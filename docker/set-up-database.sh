#!/usr/bin/env bash
# Sets up a new database, as a superuser on the server's machine. The image runs it at the first start.
# Any arguments go to `trajseg db enable-python`.
set -euo pipefail
: "${TRAJSEG_WORKER_PASSWORD:?Set it to the password of the login trajseg_worker}"
export PGUSER=${POSTGRES_USER:-postgres} PGDATABASE=$POSTGRES_DB

psql --no-psqlrc --quiet --set ON_ERROR_STOP=1 <<'SQL'
CREATE EXTENSION trajseg CASCADE;
CALL trajseg.install();
CREATE EXTENSION pg_cron;
GRANT USAGE ON SCHEMA cron TO trajseg_operator;

SET log_min_error_statement = panic;  -- a failure must not write the password to the log
\getenv password TRAJSEG_WORKER_PASSWORD
CREATE ROLE trajseg_worker LOGIN PASSWORD :'password' IN ROLE trajseg_operator;
SQL

trajseg db enable-python --db postgresql:// "$@"
