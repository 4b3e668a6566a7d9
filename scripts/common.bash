# shellcheck shell=bash
# What the long checks share: $rgrind, a folder $work that is removed at the end, `compile` and `fail`.

root=$(realpath "$(dirname "$0")/..")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

if [[ -z ${RGRIND:-} ]]; then
    cargo build --release --locked --manifest-path "$root/Cargo.toml"
fi
# shellcheck disable=SC2034 # the scripts use it
rgrind=$(realpath "${RGRIND:-${CARGO_TARGET_DIR:-$root/target}/release/rgrind}")

# Compiles tests/guests/$1 to $work/$2, as its first line says, with any further options.
compile() {
    local source=$root/tests/guests/$1 compiler
    read -ra compiler < <(sed -n '1s|^// build:||p' "$source")
    CPATH=$root/tests/guests/include "${compiler[@]}" "$source" -o "$work/$2" "${@:3}"
}

fail() {
    echo "$0: $*" >&2
    exit 1
}
