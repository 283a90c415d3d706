# Goes with the RegionVerdictArray of the same header, whose own fields never change.
std_msgs/Header header
# Of the frame that each region's answer, and the sightings, are of.
builtin_interfaces/Time answer_stamp
# One for each of its pedestrians, in their order.
Track[] tracks
