"""The machinery of passes, and the rules that the decompiler and the compiler share."""
