"""Times Paykeel beside the tools that would otherwise do its job. See docs/performance.md."""
