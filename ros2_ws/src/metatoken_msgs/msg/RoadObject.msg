# Something that the conventional detector saw, such as "car" or "bicycle"; or a person who is not
# walking: "occupant" of a vehicle, "aloft" on a poster or the like, or "rider".
string category
# Edges in the input image's pixels.
float64 left
float64 top
float64 right
float64 bottom
# The detector's own, not calibrated.
float64 score
