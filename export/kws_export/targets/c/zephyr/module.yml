name: {{ library }}
build:
  cmake: .
