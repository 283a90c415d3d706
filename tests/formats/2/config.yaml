cameras:
  front:
    horizon: 0.55
    pitch_deg: 2.0
    height_m: 1.4
    calibration: camera.yaml
    rectified: true
    upside_down: true
    bonnet: 0.9
    regions: {lane: [0.3, 0.5, 0.7, 0.9]}
    bundle: pedestrians.bundle
    topic: /front/image
    compressed: true
    info_topic: /front/info
    odometry_topic: /odom
    reliability: reliable
  rear: {regions: grid}
sources: [boxes, vlm]
boxes: {preset: detr-resnet-50, preset_file: boxes.yaml, folder: detr}
model:
  preset: smolvlm-500m
  preset_file: preset.yaml
  gguf: model.gguf
  projector: mmproj.gguf
  folder: weights
  prepared_only: true
  provider: cpu
  precision: fp32
  threads: 3
  layout: tiles
  merge_patches: false
  prompt: Is anyone there?
  attention_layers: [3, 4]
filter:
  thv2: false
  plausibility: false
  vote_lifetime_s: 2.0
  top_speed_mps: 14.0
  frozen_after_s: 0.5
  deadline_s: 4.0
  far_clear_below: 0.1
  far_yes_from: 0.5
  close_clear_below: 0.05
  close_yes_from: 0.4
  strong_from: 0.8
watch: {things: [a dog], rate_hz: 0.5, bundle: questions.bundle}
describe: {decoding: beam, correct: true, words: words.txt, bundle: captions.bundle, clip: my/clip}
detector: {autostart: false, inference_timeout_s: 10.0}
player: {recording: drive.mcap, topic: /image, camera: rear, lock_step: false, rate: 2.0, loop: true, fps: 5.0}
schedule: {vlm_rate_hz: 2.0, vlm_deadline_s: 1.5}
