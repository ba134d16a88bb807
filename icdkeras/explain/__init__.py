"""Show a coder the evidence, and measure how good it is."""
