"""ROS 1 and ROS 2 bags.

`rosbags` reads their indexes and decodes their messages. It refuses a file that was cut off, stops
at the first damage and allocates whatever a record claims, so the records are walked here.
"""
