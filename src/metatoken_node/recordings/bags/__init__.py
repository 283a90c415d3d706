"""ROS 1 and ROS 2 bags.

`mcap` and `rosbags` read their indexes. Both refuse a file that was cut off, stop at the first
damage and allocate whatever a record claims, so the records themselves are walked here.
"""
