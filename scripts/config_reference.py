"""Print docs/configuration.md from the config schema."""

import json

from metatoken_node import Config
from metatoken_node.ros.settings import flatten

INTRODUCTION = """\
# Configuration

One schema serves the YAML file (`metatoken --config FILE`, `Config.load`) and the ROS parameters.
Every key is optional. An unknown key or a bad value stops the program and is named.

```yaml
cameras:
  front:
    horizon: 0.55
    bonnet: 0.9
filter:
  deadline_s: 2.0
```

The command line also reads a ROS parameter file that holds these keys under
`/**: ros__parameters:`, as `launch/camera.yaml` does, so one file serves the desk and the vehicle.
There a relative path starts from the file's folder. In ROS it starts from the working directory,
so use absolute paths in a file that both read.

`NAME` is a camera's name, which is yours to choose. Without any, there is one camera, `front`.
Changing the weights, `prompt` or `attention_layers` needs a [new bundle](calibration.md).
`scripts/config_reference.py` prints this page.

| Key | Values | Default | Meaning |
| --- | --- | --- | --- |"""

if __name__ == "__main__":
    print(INTRODUCTION)
    for setting in flatten(Config()):
        name = setting.name.replace(".front.", ".NAME.")
        default = "" if setting.value is None else f"`{json.dumps(setting.value)}`"
        print(f"| `{name}` | {setting.allowed} | {default} | {setting.description} |")
