"""The config schema as ROS parameters."""

from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from metatoken_node.config import Config
from metatoken_node.ros.settings import Setting, flatten, nested
from metatoken_node.system.documents import validated

# Declaring whatever was passed lets the schema name a misspelt key, which ROS would ignore.
NODE_OPTIONS = {"automatically_declare_parameters_from_overrides": True}
_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare_config(node: Node) -> Config:
    """Check the parameters that a node was started with, and describe them all as read-only."""
    given = {
        name: parameter.value
        for name, parameter in node.get_parameters_by_prefix("").items()
        if not name.startswith(_ROS_OWN)
    }
    config = validated(Config, nested(given), "parameters")
    for name in given:
        node.undeclare_parameter(name)
    for setting in flatten(config):
        node.declare_parameter(
            setting.name, setting.value, _describe(setting), ignore_override=True
        )
    return config


def _describe(setting: Setting) -> Any:
    descriptor = ParameterDescriptor(
        description=setting.description,
        additional_constraints=setting.allowed,
        read_only=True,
        dynamic_typing=setting.value is None,
    )
    if setting.bounds and setting.schema["type"] == "integer":
        low, high = setting.bounds
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    elif setting.bounds:
        low, high = map(float, setting.bounds)
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor
