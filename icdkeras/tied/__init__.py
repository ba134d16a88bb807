"""The dictionary of `cnn_tied`: where its phrases come from, and what is counted about them."""
