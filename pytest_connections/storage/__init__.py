"""Run files, baselines and reviews on disk.

`run_file` reads and writes runs, with `migrations` for older formats. The runs in the eval folder share a
`transcript_store`. `baselines` reads and updates baselines, whose layout is in `baseline_file`.
"""
