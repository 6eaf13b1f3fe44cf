"""What the instructions say of a function's control flow and of its calls. None of this uses angr's decompiler."""
