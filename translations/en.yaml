---
configuration:
  phrases:
    name: Phrases
    description: >-
      The wake words, as they are said, or keyword files such as /share/me.kws.
  language:
    name: Language
    description: >-
      One of en, es, pt, fr, de, it and nl, perhaps with a region, as in pt-BR.
  sensitivity:
    name: Sensitivity
    description: From 0 to 1. Higher misses less and wakes falsely more.
  keywords_file:
    name: Keywords file
    description: >-
      More phrases, one a line, in a file such as /share/keywords.txt.
      Edits need no restart.
  debug_logging:
    name: Debug logging
    description: Log every connection, and every detection with its score.
network:
  10400/tcp: Wyoming, for satellites. Home Assistant itself does not need it.
