# For Nav2's collision monitor on Humble. Size both zones for your vehicle and its speed.
collision_monitor:
  ros__parameters:
    base_frame_id: base_footprint
    odom_frame_id: odom
    cmd_vel_in_topic: cmd_vel_smoothed
    cmd_vel_out_topic: cmd_vel
    # It counts from the image's stamp. By filter.deadline_s a newer cloud has always come.
    source_timeout: 3.5
    # A cloud is up to that old, so it is moved by the vehicle's motion since.
    base_shift_correction: true
    transform_tolerance: 0.5
    polygons: [stop, slow]
    stop:
      type: polygon
      points: [5.0, 1.25, 5.0, -1.25, 0.0, -1.25, 0.0, 1.25]
      action_type: stop
      max_points: 3
    slow:
      type: polygon
      points: [15.0, 2.0, 15.0, -2.0, 0.0, -2.0, 0.0, 2.0]
      action_type: slowdown
      slowdown_ratio: 0.5
      max_points: 0
    observation_sources: [pedestrians]
    pedestrians:
      type: pointcloud
      topic: metatoken/front/points
      min_height: 0.05
      max_height: 1.6
