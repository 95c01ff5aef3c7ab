"""Publishing safely: the lock, erased users in stored runs, and retention."""
