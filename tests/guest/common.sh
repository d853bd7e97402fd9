# shellcheck shell=bash disable=SC2034
# Where things are for the guest that $1 names. The scripts in this folder start with this.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
checkout=$(realpath "$here/../..")
arch=${1:-}

die() {
    echo "$0: $*" >&2
    exit 1
}

need() {
    local program
    for program; do
        command -v "$program" >/dev/null || die "$program is missing; run scripts/install-packages"
    done
}

# Lists the words of a file, but for its comments, one a line.
words_of() {
    sed 's/#.*//' "$1" | xargs -rn1
}

# dependency PACKAGE PATTERN: this needs tests/support/debian.sh.
dependency() {
    # Not a pipe, which grep would break by leaving early.
    grep -om1 "$2" <<<"$(apt "$debian_arch" apt-cache -o quiet=0 depends "$1")" ||
        die "apt does not offer $1; the guests need Debian's package sources"
}

case $arch in
x86_64)
    debian_arch=amd64
    # perf looks for Intel PT only on an Intel processor.
    machine=(-machine q35 -cpu 'max,vendor=GenuineIntel,family=6,model=158,stepping=10,la57=off')
    console=ttyS0
    ;;
aarch64)
    debian_arch=arm64
    # The architected cipher for pointer authentication is many times slower to emulate.
    machine=(-machine virt -cpu "${HWCOV_GUEST_CPU:-max,pauth-impdef=on}")
    # The clock counts instructions, so that a busy host causes no timeouts in the guest.
    machine+=(-icount shift=1)
    console=ttyAMA0
    ;;
*)
    echo "usage: $0 x86_64|aarch64 ...; see docs/contributing.md" >&2
    exit 2
    ;;
esac
shift

# HWCOV_GUEST_KERNEL chooses another of Debian's series, such as 6.12.
flavour=${HWCOV_GUEST_KERNEL:+$HWCOV_GUEST_KERNEL-}$debian_arch
cache=$(realpath -m "${HWCOV_GUEST_CACHE:-$checkout/build/guest}/$flavour")
if [ "$arch" = "$(uname -m)" ]; then
    # The guest runs the host's own programs, and the usual build.
    root=/
    build=$(realpath -m "${HWCOV_BUILD:-$checkout/build}")
else
    [ -e "$checkout/cross/$arch.ini" ] || die "the $arch guest needs a host of that architecture"
    root=$cache/root
    build=$cache/build
fi
