"""What every layer shares: errors, files, memory, threads and kernel compilation."""
