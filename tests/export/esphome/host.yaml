# Plays speech.raw under each action in turn, and prints what happens on lines that start with ">".
esphome:
  name: host
  build_path: build
  on_boot:
    priority: -100
    then:
      - if:
          condition:
            not:
              kws.model_is_enabled: first
          then:
            - lambda: puts("> still disabled"); exit(0);
      - kws.start:
      - script.execute: { id: play, title: started, block: 250 }
      - script.wait: play
      - lambda: id(listener).set_stop_after_detection(false);
      - kws.start:
      - script.execute: { id: play, title: flooded, block: 20000 }
      - script.wait: play
      - kws.disable_model: second
      - kws.enable_model: second
      - script.execute: { id: play, title: recovered, block: 250 }
      - script.wait: play
      - kws.disable_model: first
      - script.execute: { id: play, title: first disabled, block: 250 }
      - script.wait: play
      - kws.stop:
      - script.execute: { id: play, title: stopped, block: 2000 }
      - script.wait: play
      - lambda: global_preferences->sync(); exit(0);

host:
logger:

external_components:
  - source: components

microphone:
  - platform: recording
    id: player

script:
  - id: play
    parameters: { title: string, block: int }
    then:
      - delay: 300ms
      - lambda: printf("> %s\n", title.c_str()); id(player).play("speech.raw", block);
      - wait_until:
          lambda: return !id(player).is_playing;
      - delay: 300ms
      - if:
          condition:
            - not:
                kws.is_running:
            - not:
                microphone.is_capturing:
          then:
            - lambda: puts("> idle");

kws:
  id: listener
  models:
    - { id: first, model: FIRST }
    - { id: second, model: smart_mirror, probability_cutoff: 25%, internal: true }
  on_wake_word_detected:
    - lambda: printf("> %s\n", wake_word.c_str());
