uint8 UNKNOWN=0
uint8 CLEAR=1
uint8 PEDESTRIAN=2

Region region
uint8 state
# With UNKNOWN: "doubtful", "unconfirmed", "refused", "blind", "stale" or "fault". Else empty.
string reason

# Calibrated probabilities; NaN if the region has no score, or no answer to be wrong.
float64 p_pedestrian
float64 p_hallucination
# The model's own answer, "yes" or "no", with its prior removed; empty if it gave none.
string answer
# The filter that overruled this frame's vote: "thv2", "plausibility", "box", "watchdog", or empty.
string changed_by
