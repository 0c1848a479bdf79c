"""A MongoDB collection as a job's output. It needs pymongo."""
