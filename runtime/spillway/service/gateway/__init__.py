"""The gateway: the Messages API, with recovery, for clients that hold their own history."""
