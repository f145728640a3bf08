<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS settings for large images: room in shared memory within a machine, and in the UDP
  buffers between machines. It opens no transport to the network beyond the built-in one.

  This package's nodes use it unless another profile is set. Give the installed copy to the
  camera's driver too, as docs/install.md shows. The source suits Fast DDS 2; for Fast DDS 3, the
  build respells the heartbeat's element.

  Linux caps the UDP buffers at net.core.rmem_max and net.core.wmem_max: raise both to 8388608.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <sendSocketBufferSize>8388608</sendSocketBufferSize>
      <listenSocketBufferSize>8388608</listenSocketBufferSize>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
      </userTransports>
    </rtps>
  </participant>
  <!-- A lost fragment is noticed at the next heartbeat, which by default is 3 s away. -->
  <data_writer profile_name="quick_repair" is_default_profile="true">
    <times>
      <heartbeatPeriod><sec>0</sec><nanosec>50000000</nanosec></heartbeatPeriod>
    </times>
  </data_writer>
</profiles>
