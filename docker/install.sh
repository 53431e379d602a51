#!/usr/bin/env bash
# install.sh VENV: as root on Debian 12, installs PostgreSQL 15's add-ons, trajseg in VENV, and the extension.
set -euo pipefail
venv=$1
umask 022 # the server's account reads the environment

packages=(postgresql-15-cron postgresql-15-postgis-3 postgresql-plpython3-15 python3-venv)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}" >/dev/null
fi

/usr/bin/python3 -m venv "$venv" # the Python inside PL/Python
"$venv/bin/pip" install -q "$(realpath "$(dirname "$0")/..")"
"$venv/bin/trajseg" db extension /usr/share/postgresql/15/extension
