#!/bin/sh
# Runs inside the new root file system, once its packages are installed.
set -eu

build_standin() {
    cp -r /tmp/standin "/tmp/$1"
    make -s -C /lib/modules/*/build M="/tmp/$1" KCFLAGS="$2" modules
    install -D -m 644 "/tmp/$1/nvidia-peermem.ko" "/opt/standin/$1/nvidia-peermem.ko"
}

build_standin working ""
build_standin stub -DSTANDIN_STUB
# By default apt keeps whatever another package recommends or suggests, which includes the compiler.
apt-get --yes --quiet -o APT::AutoRemove::RecommendsImportant=false -o APT::AutoRemove::SuggestsImportant=false \
    purge --auto-remove 'linux-headers-*' make

systemctl enable lab-gpus.service lab-network.service
# Emulation makes background work expensive, and a timer would fire in the middle of a measurement.
systemctl mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer e2scrub_reap.service \
    fstrim.timer getty-static.service getty@.service iwpmd.service serial-getty@.service systemd-tmpfiles-clean.timer

# mmdebstrap copies these two from the machine that runs it.
echo guest >/etc/hostname
: >/etc/resolv.conf
printf '127.0.0.1 localhost\n::1 localhost\n' >/etc/hosts
echo '/dev/vda1 / ext4 noatime 0 0' >/etc/fstab
