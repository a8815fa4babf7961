"""The Wyoming server: `service` accepts, `connection` paces, `wire` parses, `session` answers and `stream` listens."""
