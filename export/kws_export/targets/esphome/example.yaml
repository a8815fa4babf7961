# A voice satellite: an ESP32-S3, an I2S microphone such as the INMP441, and an I2S amplifier such as the MAX98357A.
# Work on a copy, since `kws export` does not replace a file that was edited.
esphome:
  name: kws-satellite
  min_version: 2026.6.0

esp32:
  variant: esp32s3
  cpu_frequency: 240MHz
  framework:
    type: esp-idf
    advanced:
      compiler_optimization: PERF

external_components:
  - source: components

logger:

# Give it your network over USB, or add `ssid` and `password` here.
wifi:
improv_serial:

# Home Assistant sets the key when it adds the device.
api:
  encryption:

i2s_audio:
  - id: i2s_in
    i2s_lrclk_pin: GPIO4
    i2s_bclk_pin: GPIO5
  - id: i2s_out
    i2s_lrclk_pin: GPIO15
    i2s_bclk_pin: GPIO16

microphone:
  - platform: i2s_audio
    id: satellite_microphone
    i2s_audio_id: i2s_in
    i2s_din_pin: GPIO6
    adc_type: external
    channel: left
    sample_rate: 16000
    bits_per_sample: 32bit

speaker:
  - platform: i2s_audio
    id: satellite_speaker
    i2s_audio_id: i2s_out
    i2s_dout_pin: GPIO7
    dac_type: external

kws:
  microphone:
    microphone: satellite_microphone
    gain_factor: 4
  stop_after_detection: false
  models:
    - model: MODELS
  on_wake_word_detected:
    - if:
        condition:
          not:
            voice_assistant.is_running:
        then:
          - voice_assistant.start:
              wake_word: !lambda return wake_word;

voice_assistant:
  microphone:
    microphone: satellite_microphone
    gain_factor: 4
  speaker: satellite_speaker
  on_client_connected:
    - kws.start:
  on_client_disconnected:
    - kws.stop:
