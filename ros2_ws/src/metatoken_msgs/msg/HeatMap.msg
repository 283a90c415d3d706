# Visual evidence over one region, row by row: 0 for none, 255 for certainly part of a pedestrian.
Region region
uint32 columns
uint8[] levels
