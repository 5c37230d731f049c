#!/bin/sh
# ansible-test's sanity tests that need no download. They pass falsely through links, so they get a copy.
set -eu
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
collection=$copy/ansible_collections/gpufabric/nccl
mkdir -p "$collection/tests"
cp -R galaxy.yml LICENSE README.md docs meta playbooks plugins roles "$collection"
cp tests/config.yml "$collection/tests"
cd "$collection"
find . -name __pycache__ -prune -exec rm -r {} +
git init --quiet
for name in ansible-doc changelog import pep8 pylint runtime-metadata validate-modules yamllint; do
    set -- "$@" --skip-test "$name"
done
ansible-test sanity --python "$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')" "$@"
