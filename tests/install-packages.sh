#!/bin/sh
# Install those Debian packages of a list that the machine lacks. One that ends in ? may fail: its tests then skip.
set -eu
missing=$(grep -v '^#' "$1" | while read -r package; do
    dpkg-query --show --showformat '${db:Status-Status}' "${package%\?}" 2>/dev/null | grep -qx installed || echo "$package"
done)
[ -n "$missing" ] || exit 0
install() {
    DEBIAN_FRONTEND=noninteractive xargs --no-run-if-empty apt-get install -qq --no-install-recommends
}
apt-get update -qq
echo "$missing" | grep -v '?$' | install
echo "$missing" | sed -n 's/?$//p' | install || echo "Going on without an optional package."
