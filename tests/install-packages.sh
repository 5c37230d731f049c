#!/bin/sh
# Install those Debian packages of some lists that the machine lacks. One that ends in ? may fail: its tests then skip.
set -eu
missing=$(grep -hv '^#' "$@" | while read -r package; do
    dpkg-query --show --showformat '${db:Status-Status}' "${package%\?}" 2>/dev/null | grep -qx installed || echo "$package"
done)
[ -n "$missing" ] || exit 0

# sshd, Slurm, lldpd and above all a subnet manager must start neither now nor at the next boot.
policy=/usr/sbin/policy-rc.d
preset=/run/systemd/system-preset/00-gpufabric-tests.preset
restore() {
    rm -f "$policy" "$preset"
    if [ -e "$policy.before-gpufabric" ] || [ -L "$policy.before-gpufabric" ]; then
        mv "$policy.before-gpufabric" "$policy"
    fi
}
if [ -e "$policy" ]; then
    mv --no-clobber "$policy" "$policy.before-gpufabric"
fi
trap restore EXIT
trap 'exit 1' HUP INT TERM
printf '#!/bin/sh\nexit 101\n' >"$policy"
chmod 755 "$policy"
mkdir -p "$(dirname "$preset")"
echo 'disable *' >"$preset"

install() {
    DEBIAN_FRONTEND=noninteractive xargs --no-run-if-empty apt-get install -qq --no-install-recommends
}
apt-get update -qq
echo "$missing" | grep -v '?$' | install
echo "$missing" | sed -n 's/?$//p' | install || echo "Going on without an optional package."
