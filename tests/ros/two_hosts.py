"""Run in a new network and mount namespace: a camera and two listeners, one on another host.

The argument is the vehicle's environment as JSON. It prints who heard the camera.
"""

import json
import os
import subprocess
import sys
import time

SENT, LARGE_BYTES = 20, 1920 * 1280 * 3


def shell(*commands, host=None):
    prefix = ["nsenter", "--net", "--mount", "--target", str(host)] if host else []
    subprocess.run([*prefix, "sh", "-ec", "; ".join(commands)], check=True)


def join(device, address, host=None):
    shell(
        "mount -t tmpfs none /dev/shm",
        "ip link set lo up",
        f"ip address add {address}/24 dev {device}",
        f"ip link set {device} up",
        f"ip route add 224.0.0.0/4 dev {device}",
        host=host,
    )


def node(role):
    import rclpy
    from rclpy.qos import qos_profile_sensor_data as best_effort
    from sensor_msgs.msg import Image

    rclpy.init()
    own, heard = rclpy.create_node(role), []
    if role == "camera":
        large, small = (own.create_publisher(Image, name, best_effort) for name in ("big", "small"))
        image = Image()
        image.data.frombytes(bytes(LARGE_BYTES))
        while not large.get_subscription_count():
            time.sleep(0.05)
        time.sleep(1.5)
        for _ in range(SENT):
            large.publish(image)
            small.publish(Image())
            time.sleep(0.1)
        return
    # Large images would not survive UDP, which must not be what keeps them in.
    topic = "big" if role == "vehicle" else "small"
    own.create_subscription(Image, topic, lambda _: heard.append(1), best_effort, raw=True)
    print("ready", flush=True)
    os.set_blocking(0, False)
    while sys.stdin.buffer.read() is None:
        rclpy.spin_once(own, timeout_sec=0.05)
    print(len(heard), flush=True)


def main(settings):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    script, vehicle = [sys.executable, __file__], os.environ | json.loads(settings)
    waiting = ["sh", "-c", 'echo; read -r _; exec "$@"', "sh", *script, "network"]
    network = subprocess.Popen(["unshare", "--net", "--mount", *waiting], **pipes)
    network.stdout.readline()
    shell(f"ip link add near type veth peer name far netns {network.pid}")
    join("near", "192.0.2.1")
    join("far", "192.0.2.2", network.pid)
    print(file=network.stdin, flush=True)
    local = subprocess.Popen([*script, "vehicle"], env=vehicle, **pipes)
    for each in (network, local):
        while each.stdout.readline() not in ("ready\n", ""):
            pass
    subprocess.run([*script, "camera"], env=vehicle, check=True, timeout=60)
    near, far = (int(each.communicate()[0].split()[-1]) for each in (local, network))
    print(json.dumps({"vehicle": near >= 0.75 * SENT, "network": far > 0}))


if __name__ == "__main__":
    (main if sys.argv[1].startswith("{") else node)(sys.argv[1])
