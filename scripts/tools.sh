# Finds the tools that the other scripts need, and installs those that are missing. Sourced, not run.
# Whatever touches the network has a time limit.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

cache=${XDG_CACHE_HOME:-$HOME/.cache}/longpole
conda=$cache/conda
target=${CARGO_TARGET_DIR:-$PWD/target}
own_path=$PATH
export PATH=$cache/tools/bin:$PATH:$conda/bin

CONDA_RUST=1.96.0
TRUNK=0.21.14
WASM=wasm32-unknown-unknown
rust_needed=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
# Also as a package's manifest has it, in a table of its own.
bindgen_needed=$(grep -A1 'wasm-bindgen' Cargo.toml | sed -n 's/.* = "=\([0-9.]*\)"/\1/p' | head -n 1)

say() { echo "longpole: $*" >&2; }
fail() { say "$@" && exit 1; }
has() { command -v "$1" >/dev/null; }

# within SECONDS COMMAND...
within() {
  if has timeout; then timeout --foreground -k 5 "$@"; else perl -e 'alarm shift; exec @ARGV' "$@"; fi </dev/null
}

# at_least VERSION COMMAND...: whether the first number that the command prints is VERSION or later.
at_least() {
  local wanted=$1 found
  shift
  found=$(within 20 "$@" 2>/dev/null | grep -oE '[0-9]+(\.[0-9]+)*' | sed -n 1p) || return 1
  [ "$(printf '%s\n' "$wanted" "$found" | sort -V | sed -n 1p)" = "$wanted" ]
}

from_conda() {
  local tool verb=create
  tool=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  [ ! -d "$conda/conda-meta" ] || verb=install
  say "installing $* from conda-forge into $conda"
  within 900 "$tool" "$verb" --yes --quiet --prefix "$conda" --override-channels --channel conda-forge "$@" >&2
  hash -r
}

from_apt() {
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  has apt-get || return 1
  [ "$(id -u)" = 0 ] || { sudo -n true 2>/dev/null && apt=(sudo -n "${apt[@]}"); } || return 1
  say "installing $* with apt-get"
  within 180 "${apt[@]}" update >/dev/null || true
  within 900 "${apt[@]}" install --yes --no-install-recommends "$@" >/dev/null
}

# from_cargo CRATE VERSION FLAG...: unoptimised, since these tools take far longer to build than to run.
from_cargo() {
  say "building $1 $2 into $cache/tools, which takes a few minutes, once"
  CARGO_PROFILE_RELEASE_OPT_LEVEL=0 CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_CODEGEN_UNITS=16 \
    CARGO_RESOLVER_INCOMPATIBLE_RUST_VERSIONS=fallback \
    within 1800 env -u CARGO_TARGET_DIR cargo install --quiet --force --root "$cache/tools" --version "$2" "${@:3}" "$1"
}

has_rust() { at_least "$rust_needed" "${1:-rustc}" --version; }
has_wasm_rust() { has_rust "$1" && [ -d "$("$1" --print target-libdir --target $WASM 2>/dev/null)" ]; }
has_bindgen() { [ "$(wasm-bindgen --version 2>/dev/null)" = "wasm-bindgen $bindgen_needed" ]; }
prefer_conda() { PATH=$cache/tools/bin:$conda/bin:$own_path; }

# SQLite is C. Apple's clang cannot make WebAssembly.
wasm_clang() {
  local clang
  for clang in "$conda/bin/clang" "$(command -v clang)"; do
    if [[ $("$clang" --print-targets 2>/dev/null) == *wasm32* ]] && has llvm-ar; then echo "$clang" && return; fi
  done
  return 1
}

# Prints what a build of the site lacks, as conda-forge calls it.
missing_for_site() {
  has_wasm_rust rustc || has_wasm_rust "$conda/bin/rustc" || echo "rust=$CONDA_RUST rust-std-$WASM=$CONDA_RUST"
  at_least 0.21 trunk --version || at_least 0.21 "$conda/bin/trunk" --version || echo "trunk=$TRUNK"
  wasm_clang >/dev/null || echo clang llvm-tools
}

need_bindgen() {
  has_bindgen || from_cargo wasm-bindgen-cli "$bindgen_needed" --bin wasm-bindgen ||
    fail "wasm-bindgen-cli $bindgen_needed could not be built."
}

install_for_site() {
  local missing bindgen=
  has cc || from_apt build-essential || fail "A C compiler is needed. Install gcc or clang."
  # This is work for the processor, and the rest is waiting for the network.
  if has_rust && ! has_bindgen; then
    need_bindgen &
    bindgen=$!
  fi
  if [[ $(missing_for_site) == rust=* ]] && has rustup && has_rust; then
    say "adding the $WASM target with rustup"
    within 60 rustup target add $WASM || say "rustup could not add it"
  fi
  missing=$(missing_for_site)
  has wasm-opt || missing+=" binaryen"
  # shellcheck disable=SC2086 # A list of packages.
  [ -z "$missing" ] || from_conda $missing || say "conda-forge is not at hand, or failed"
  [ -z "$bindgen" ] || wait "$bindgen"
  [[ $(missing_for_site) != rust=* ]] ||
    fail "Rust $rust_needed or later with the $WASM target is needed. Install rustup or micromamba, and run this again."
  wasm_clang >/dev/null || from_apt clang llvm || true
  [[ $(missing_for_site) != *trunk* ]] || { has_rust || prefer_conda; from_cargo trunk $TRUNK --locked; } || true
}

# Sets this shell up for WebAssembly builds, which have a target folder of their own because their
# toolchain may not be the machine's.
use_wasm_tools() {
  local missing
  missing=$(missing_for_site)
  case $missing in
    *trunk*) fail "Trunk $TRUNK is missing." ;;
    rust=*) fail "Rust's $WASM target is missing." ;;
    ?*) fail "A clang that can make WebAssembly, and llvm-ar, are missing." ;;
  esac
  { has_wasm_rust rustc && at_least 0.21 trunk --version; } || prefer_conda
  need_bindgen
  CC_wasm32_unknown_unknown=$(wasm_clang) AR_wasm32_unknown_unknown=$(command -v llvm-ar)
  export CC_wasm32_unknown_unknown AR_wasm32_unknown_unknown CARGO_TARGET_DIR=$target/wasm
  # Trunk takes only true or false for this.
  [ -z "${NO_COLOR:-}" ] || export NO_COLOR=true
}

# The machine's own Rust if it is new enough, so that target/ stays good for plain cargo commands.
use_native_rust() { has_rust || prefer_conda; }

need_node() {
  if ! at_least 20.19 node --version; then
    at_least 20.19 "$conda/bin/node" --version || from_conda 'nodejs>=22' || fail "Node.js 20.19 or later is needed."
    PATH=$conda/bin:$PATH
  fi
  if [ ! node_modules/.package-lock.json -nt package-lock.json ]; then
    say "installing the npm packages of the tests into node_modules"
    within 600 npm ci --no-audit --no-fund --ignore-scripts --loglevel error >&2 || fail "npm could not install them."
  fi
}

# Without Firefox its one test is skipped.
need_browsers() {
  local missing=()
  has_chromium() { [ -n "${CHROMIUM:-}" ] || has chromium || has chromium-browser || has google-chrome; }
  has_chromium || missing+=(chromium fonts-dejavu-core)
  has firefox-esr || has firefox || missing+=(firefox-esr)
  [ ${#missing[@]} = 0 ] || from_apt "${missing[@]}" || true
  # The tests are quicker in this, but not every distribution has it.
  [ -n "${CHROMIUM:-}" ] || has chromium-headless-shell || from_apt chromium-headless-shell || true
  has_chromium || fail "The browser tests need Chromium. Install it, or set CHROMIUM to a browser's path."
}

# A virtual environment with what building, linting and testing the Python package takes, first on the PATH.
need_python() {
  local python=python3 environment=$target/python wanted=tests/python/requirements.txt
  if ! cmp -s $wanted "$environment/requirements.txt"; then
    if ! at_least 3.10 python3 --version; then
      from_conda 'python>=3.10' || fail "Python 3.10 or later is needed."
      python=$conda/bin/python
    fi
    say "installing the Python packages of the tests into $environment"
    $python -m venv "$environment" || { from_apt python3-venv && $python -m venv "$environment"; }
    within 900 "$environment/bin/pip" install --quiet --disable-pip-version-check --no-compile -r $wanted >&2 ||
      fail "pip could not install them."
    cp $wanted "$environment/requirements.txt"
  fi
  export VIRTUAL_ENV=$environment PATH=$environment/bin:$PATH
}
