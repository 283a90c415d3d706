# Sourced by the other scripts. Makes the virtual environment and keeps it up to date.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=${METATOKEN_VENV:-$root/.venv}
python=$venv/bin/python

# once NAME FILE... runs the function NAME, unless it has succeeded since the files last changed.
once() {
    local name=$1 stamp=$venv/.$1 wanted
    shift
    wanted="$root $(cat "$@" | cksum)"
    [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return
    mkdir -p "$venv"
    (
        flock 9
        [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && exit
        "$name" >&2
        echo "$wanted" >"$stamp"
    ) 9>"$venv/.lock"
}

install_package() {
    local base=${PYTHON:-python3}
    if ! "$base" -c 'import sys; sys.exit(sys.version_info < (3, 10))'; then
        echo "metatoken needs Python 3.10 or later; name one with PYTHON=..."
        exit 1
    fi
    echo "Installing into $venv. The first time, compiling llama.cpp takes several minutes."
    touch "$venv/COLCON_IGNORE"
    if [[ ! -x $venv/bin/pip ]]; then
        "$base" -m venv "$venv"
    fi
    "$python" -m pip install --quiet --upgrade pip
    SKBUILD_CMAKE_DEFINE="CMAKE_PROJECT_llama.cpp_INCLUDE=$root/cmake/llama_quick_build.cmake" \
        CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)} \
        "$python" -m pip install --quiet --editable "${root}[fleet,train,waymo]"
}

once install_package "$root/pyproject.toml"
