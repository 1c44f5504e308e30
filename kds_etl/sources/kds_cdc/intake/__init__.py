"""From the queue to tenants' inboxes. A message leaves the queue only once its bytes are durable in the lake."""
