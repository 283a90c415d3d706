# What the detector saw in one region of one frame, before any filter.
Region region

# Empty, or why the region cannot be clear: "blind", "refused", "stale" or "fault".
string reason
# NaN, unless a source could still look for a pedestrian.
float64 p_pedestrian
string answer
# In log-odds: "baseline", "boxes" and "vlm", which add up to it, and the features that moved it most.
string[] features
float64[] contributions

# The bundle's thresholds on p_pedestrian for this region.
float64 clear_below
float64 yes_from
float64 strong_from
