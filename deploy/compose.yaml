# docker compose run --rm prepare    once on each board, with a network
# docker compose up -d
# On a Jetson, set METATOKEN_RUNTIME=nvidia, and METATOKEN_RENDER_GID to the number that
# `getent group render` shows: CUDA does not start without that group.
x-container: &container
  image: ${METATOKEN_IMAGE:-metatoken:0.1.0}
  runtime: ${METATOKEN_RUNTIME:-runc}
  user: "10001"
  group_add: [video, "${METATOKEN_RENDER_GID:-10001}"]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  metatoken:
    <<: *container
    restart: unless-stopped
    # DDS discovers over the host's network, and passes images through its shared memory.
    network_mode: host
    ipc: host
    environment: [ROS_DOMAIN_ID]
    mem_limit: ${METATOKEN_MEMORY:-2g}
    volumes:
      - models:/models:ro
      - ./params.yaml:/config/params.yaml:ro
    healthcheck:
      test: [CMD, /entrypoint.sh, ros2, run, metatoken_node, health, --ros-args, --params-file, /config/params.yaml]
      interval: 20s
      timeout: 15s
      retries: 2
      start_period: 60s

  prepare:
    <<: *container
    profiles: [prepare]
    command: [metatoken, prepare, --config, /config/params.yaml]
    volumes:
      - models:/models
      - ./params.yaml:/config/params.yaml:ro

volumes:
  models:
