"""Host commands: the dispatchers of firmware, and the external methods of kexts."""
