# Edges in the input image's pixels.
float64 left
float64 top
float64 right
float64 bottom
float64 score

# From 1; 0 if there is no track.
uint32 track_id
# On the road, from the point below the camera; NaN without a calibration.
float64 ahead_m
float64 left_m
