"""The pipeline against cameras that do not wait. Nothing here knows of ROS."""
