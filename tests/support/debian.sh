# shellcheck shell=bash disable=SC2154
# Debian's packages for any architecture, with no privilege. apt keeps its state below $cache.

# apt ARCHITECTURE TOOL ARGUMENTS: apt with the host's sources and a state of its own.
apt() {
    local state=$cache/apt/$1
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    touch "$state/status"
    "$2" -qq -o APT::Architecture="$1" -o APT::Architectures="$1" -o Acquire::Languages=none \
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state" \
        -o Debug::NoLocking=true -o APT::Sandbox::User="$(id -un)" "${@:3}"
}

# unpack FOLDER: moves the content of the packages in the current folder there, with /usr merged.
unpack() {
    local name
    for name in bin sbin lib; do
        mkdir -p "$1/usr/$name"
        ln -sfn "usr/$name" "$1/$name"
    done
    for name in ./*.deb; do
        dpkg-deb --fsys-tarfile "$name" | tar -x --keep-directory-symlink --no-same-owner -C "$1" \
            --exclude=./usr/share/{doc,locale,man}
        rm "$name"
    done
}
