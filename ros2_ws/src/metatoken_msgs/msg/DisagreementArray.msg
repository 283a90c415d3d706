# For each frame that both detectors answered. Empty means that they agree, not that the road is clear.
std_msgs/Header header
Disagreement[] disagreements
