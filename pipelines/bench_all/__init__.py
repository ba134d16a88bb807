"""Time every command and interface, on a small input and on one ten times as large.

    python -m pipelines.bench_all [--source codiesp.zip] [--notes 30] [CASE...]

The notes are CodiEsp's English cases, to which no speed was tuned. Each measurement is a new
process, so its time includes starting, and its memory is the peak of all its processes together.
"""
