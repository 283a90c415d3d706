# More about one pedestrian. A number is NaN if it is not known.

# From 1; 0 if there is no track.
uint32 track_id
# The ends of the 90% interval of their distance.
float64 nearest_m
float64 farthest_m
# Their velocity, relative to the camera.
float64 ahead_mps
float64 left_mps
# Their distance over the speed at which it falls; NaN unless it surely does.
float64 time_to_contact_s
