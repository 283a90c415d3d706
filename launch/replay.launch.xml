<!-- A recording in place of the camera: recording:=/path/to/drive, and rate:=1.0 for real time -->
<launch>
  <arg name="recording" description="A bag, Waymo segment, image folder or video."/>
  <include file="$(dirname)/nodes.launch.py"/>
</launch>
