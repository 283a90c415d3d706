#!/usr/bin/env bash
# The build steps that all images share. Run by the Dockerfiles, with the repository as the context.
set -euo pipefail

if [[ ! -d /opt/ros/$ROS_DISTRO ]]; then
    apt-get update
    apt-get install -y --no-install-recommends ca-certificates curl
    codename=$(. /etc/os-release && echo "$VERSION_CODENAME")
    releases=https://github.com/ros-infrastructure/ros-apt-source/releases/download
    curl -fsSL -o /tmp/ros.deb "$releases/1.1.0/ros2-apt-source_1.1.0.${codename}_all.deb"
    apt-get install -y /tmp/ros.deb
fi
apt-get update
apt-get install -y --no-install-recommends build-essential cmake python3-dev python3-venv \
    python3-colcon-common-extensions "ros-$ROS_DISTRO-ros-base" "ros-$ROS_DISTRO-vision-msgs" \
    "ros-$ROS_DISTRO-rosbag2-storage-mcap"
rm -rf /var/lib/apt/lists/* /tmp/ros.deb

# llama.cpp is built for a named processor, never for the one that builds the image.
case $(uname -m) in
    aarch64) processor="-DGGML_CPU_ARM_ARCH=${ARM_ARCH:-armv8.2-a+dotprod+fp16}" ;;
    *) processor="-DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON" ;;
esac
export CMAKE_ARGS="-DGGML_NATIVE=OFF $processor"
if [[ -n ${CUDA_ARCHITECTURES:-} ]]; then
    CMAKE_ARGS+=" -DGGML_CUDA=ON -DCMAKE_CUDA_ARCHITECTURES=$CUDA_ARCHITECTURES"
    wheels=(deploy/wheels/onnxruntime_gpu-*.whl)
    if [[ ! -f ${wheels[0]} ]]; then
        echo "Put JetPack's onnxruntime_gpu wheel in deploy/wheels; see docs/deployment.md" >&2
        exit 1
    fi
fi

python3 -m venv --system-site-packages /opt/venv
pip=(/opt/venv/bin/python -m pip --no-cache-dir)
# Ubuntu 22.04's pip lets the system's old packages into what should be an isolated build.
"${pip[@]}" install "pip>=24"
"${pip[@]}" install . ${NUMPY:+"$NUMPY"}
if [[ -n ${CUDA_ARCHITECTURES:-} ]]; then
    # The two packages own the same files, so the CPU one goes first.
    "${pip[@]}" uninstall -y onnxruntime
    "${pip[@]}" install "${wheels[@]}" ${NUMPY:+"$NUMPY"}
fi

set +u
# shellcheck source=/dev/null
source "/opt/ros/$ROS_DISTRO/setup.bash"
build=(colcon --log-base /tmp/log build --build-base /tmp/build --install-base /opt/metatoken)
"${build[@]}" --base-paths ros2_ws/src
"${build[@]}" --base-paths . ros2_ws/src --packages-select metatoken_node \
    --cmake-args -DPython3_EXECUTABLE=/opt/venv/bin/python
install -m 755 deploy/entrypoint.sh /entrypoint.sh
rm -rf /tmp/build /tmp/log
useradd --uid 10001 --groups video --no-create-home metatoken
install -d -o metatoken /models
