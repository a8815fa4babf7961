---
# Lets Home Assistant take this repository as a source of add-ons.
name: kws
