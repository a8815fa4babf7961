---
# The Home Assistant add-on. The Supervisor builds from the folder of this file
# alone, so it lies beside the source.
name: kws
slug: kws
version: 0.1.0
description: Type a phrase and Assist wakes to it, offline and with no training
arch:
  - aarch64
  - amd64
discovery:
  - wyoming
map:
  - type: share
ports:
  10400/tcp: null
watchdog: tcp://[HOST]:10400
options:
  phrases:
    - hey computer
  language: en
  sensitivity: 0.5
  debug_logging: false
schema:
  phrases:
    - str
  language: str
  sensitivity: float(0,1)
  keywords_file: str?
  debug_logging: bool
