"""What the sources that are pushed to share: inboxes, folders of uploads, and a record of each attempt."""
