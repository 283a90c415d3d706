<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS drops most large best-effort images with its default half-megabyte of shared memory.
  The publisher's segment is the one that counts, so start the camera driver with this file too:
  export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/large_images.xml

  It names no network transport, and must not: ROS adds those, and ROS_LOCALHOST_ONLY restricts only
  the ones that ROS adds. They come after ours, and Fast DDS sends through the first shared memory.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
</profiles>
