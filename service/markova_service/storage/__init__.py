"""What outlives a process. Everything stored has an owner, and is plain, versioned data in portable SQL."""
