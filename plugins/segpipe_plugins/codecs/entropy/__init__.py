"""The probability models that drive the arithmetic coder, in integers so that every CPU agrees."""
