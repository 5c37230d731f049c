#!/bin/sh
# Install those Debian packages of a list that the machine lacks.
set -eu
missing=$(grep -v '^#' "$1" | while read -r package; do
    dpkg-query --show --showformat '${db:Status-Status}' "$package" 2>/dev/null | grep -qx installed || echo "$package"
done)
[ -n "$missing" ] || exit 0
apt-get update -qq
echo "$missing" | DEBIAN_FRONTEND=noninteractive xargs apt-get install -qq --no-install-recommends
