# From the detector to the filter. Consumers want RegionVerdictArray.

# The image's own stamp and frame id.
std_msgs/Header header
RegionScore[] regions
# As a fraction of the upright picture's height; NaN if there is none and the crop is widened.
float64 horizon
# A sparse sample of the image, by which the filter tells a stuck camera.
uint8[] fingerprint

# The detector's clock as it sent this, so that a recording can be judged as the filter judged it.
builtin_interfaces/Time sent
# Of the image.
uint32 width
uint32 height
# Candidates, before any filter or tracking.
Pedestrian[] people
HeatMap[] heat
# The vehicle's own motion; NaN without odometry.
float64 speed_mps
float64 yaw_rate_rps
# The camera's mounting; the numbers are NaN unless people can be placed on the road.
float64 pitch_rad
float64 height_m
bool upside_down
# Empty on a frame that watch.things were not asked of.
Sighting[] sightings

# Since format 2. Fields are only ever added at the end, so that earlier recordings can be read.
# The settings that shaped this observation, as JSON.
string settings
# Whose boxes `people` are: "boxes", the conventional detector's, or "vlm", the language model's.
string box_source
# For each of `people`, the ends of the 90% interval of their distance; NaN if they are not placed.
float64[] nearest_m
float64[] farthest_m
RoadObject[] objects
# A line for each source that failed on this frame.
string[] faults
# Where the picture is so spoilt that someone could be hidden: left, top, right and bottom of each part.
int32[] unseen
# How long before this frame the one was that the answers, heat and sightings are of.
uint64 answer_age_ns
# For each of `regions`, how many corners its outline has; 0 for a rectangle.
uint32[] corner_counts
# Their x and y, in the image's pixels.
int32[] corners
