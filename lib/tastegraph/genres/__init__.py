"""From tags to genres."""
