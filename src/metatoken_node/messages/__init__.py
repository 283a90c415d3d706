"""Our values as ROS messages and back, for `rclpy` and for bags alike."""
