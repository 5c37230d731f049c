#!/bin/sh
# ansible-test's sanity tests. They pass falsely through links, so they get a copy.
# Some would download a bootstrap script for pip. Of those, ruff and ansible-lint replace the tests of style, and
# the rest run here as ansible-test would start them.
set -eu
node_python=${GPUFABRIC_NODE_PYTHON:+$GPUFABRIC_NODE_PYTHON/bin/}python
packages=$(python -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
scripts=$packages/ansible_test/_util

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
collection=$copy/ansible_collections/gpufabric/nccl
mkdir -p "$collection/tests"
cp -R galaxy.yml LICENSE README.md docs meta playbooks plugins roles "$collection"
cp tests/config.yml "$collection/tests"
cd "$collection"
find . -name __pycache__ -prune -exec rm -r {} +
git init --quiet

# The private actions have no module of their own to hold documentation.
for name in action-plugin-docs ansible-doc changelog import pep8 pylint runtime-metadata validate-modules yamllint; do
    set -- "$@" --skip-test "$name"
done
ansible-test sanity --python "$(python -c 'import sys; print("%d.%d" % sys.version_info[:2])')" "$@"

export ANSIBLE_COLLECTIONS_PATH="$copy" PYTHONDONTWRITEBYTECODE=1
unset PYTHONPATH

echo 'Running sanity test "validate-modules"'
python "$scripts/controller/sanity/validate-modules/validate.py" --arg-spec \
    --collection ansible_collections/gpufabric/nccl --collection-version "$(sed -n 's/^version: //p' galaxy.yml)" \
    plugins/modules/*.py >"$copy/errors" || [ $? = 3 ]
# It wants a GitHub account for the author, and examples of modules that are not for users.
# It knows only modules that use AnsibleModule, and _bundled is of the kind that Ansible calls JSONARGS.
if grep -v -e 'DOCUMENTATION.author: Invalid author' -e '/_[a-z0-9_]*\.py:.*missing-examples' \
    -e '/_bundled\.py:.*ansible-module-not-initialized' "$copy/errors"; then
    exit 1
fi

# Import the files that the input names, in a Python that has only the given packages.
import_with() {
    kind=$1 interpreter=$2
    shift 2
    echo "Running sanity test \"import\" of each $kind on $("$interpreter" --version)"
    mkdir "$copy/$kind"
    for name in "$@"; do
        ln -s "$packages/$name"* "$copy/$kind"
    done
    PYTHONPATH=$copy/$kind SANITY_IMPORTER_TYPE=$kind SANITY_TEMP_PATH=$copy/$kind \
        SANITY_COLLECTION_FULL_NAME=gpufabric.nccl SANITY_EXTERNAL_PYTHON=$(command -v python) \
        SANITY_YAML_TO_JSON=$scripts/controller/tools/yaml_to_json.py \
        "$interpreter" -S "$scripts/target/sanity/import/importer.py"
}
find plugins/modules plugins/module_utils -name '*.py' | import_with module "$node_python" ansible
find plugins/action plugins/filter -name '*.py' | import_with plugin python ansible jinja2 markupsafe yaml
