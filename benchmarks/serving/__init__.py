"""The server under load, and under overload."""
