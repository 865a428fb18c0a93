"""One Detector over every engine."""
