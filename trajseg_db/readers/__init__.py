"""Files and frames to batches of fixes: `sources` opens tables, `fixes` reads their rows, `tracks` gathers them."""
