"""What every model shares: parameters, checks, results, files, batching and the `Model` seam."""
