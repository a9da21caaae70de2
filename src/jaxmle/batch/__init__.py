"""Many datasets: packing into blocks, compiled programs, threads, verdicts and retries."""
