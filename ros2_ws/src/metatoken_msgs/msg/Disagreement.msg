# One box on which we and the vehicle's own detector differ.

# "missed": a pedestrian whom we are sure of, and it lacks. "ghost": its box, where we see well and find nobody.
string kind
# In the image's pixels.
float64 left
float64 top
float64 right
float64 bottom
# How sure we are.
float64 score
# A missed pedestrian's own. Ghosts are numbered apart.
uint32 track_id
# NaN if it is not known.
float64 distance_m
