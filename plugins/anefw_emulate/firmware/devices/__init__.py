"""What the code talks to: models of devices, and stubs for the functions that it imports."""
