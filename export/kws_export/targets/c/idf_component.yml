version: "{{ version }}"
description: {{ description }}
license: Apache-2.0
